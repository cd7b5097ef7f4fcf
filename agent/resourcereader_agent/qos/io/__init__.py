"""The strategies for disks and the network."""
