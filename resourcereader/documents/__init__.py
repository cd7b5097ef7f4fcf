"""Reading JSON and YAML files as people save them, within limits."""
