"""Reading the node: procfs, cgroups and the kubelet's state."""
