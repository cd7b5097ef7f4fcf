"""Reading the node: procfs, cgroups, the CPU topology and the kubelet's state.

Where a file is and what it means belongs here. Writing one belongs in `executor/`.
"""
