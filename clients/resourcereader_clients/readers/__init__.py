"""Readers that involve other servers: upstreams, and the set of pools that joins them with local ones."""
