"""Readers that involve other servers.

`external` reads one upstream. `pool_set` joins all pools, and leaves out an upstream that is stale or loops.
"""
