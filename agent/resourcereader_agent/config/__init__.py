"""Reads Volcano's ConfigMap, the NodeSLO, the node's annotations and the flags into one `Settings`.

Defaults, ranges, and which source wins are all decided here. No other folder knows where a value came from.
"""
