"""What is kept of a node, a pod or a ConfigMap, and the scheduler's rule for a pod's request."""
