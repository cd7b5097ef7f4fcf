"""Other projects' Kubernetes resources, as far as we read or write them."""
