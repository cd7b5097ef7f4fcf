"""Reads Volcano's ConfigMap, the NodeSLO, the node's annotations and the flags into one `Settings`.

Defaults, ranges, which source wins, and what stays when one is broken are all decided here. Other folders act
on `Settings` alone. A pod's own annotations are not settings, and are read by the strategy that they concern.
"""
