"""Measuring: when the node and its pods are sampled, whose usage is the owners', and recent samples."""
