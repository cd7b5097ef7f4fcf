"""Talking to the Kubernetes API server: `codec` decodes, `client` calls, `cache` watches.

`objects` says what is kept of each kind.
"""
