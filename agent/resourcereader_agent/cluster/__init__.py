"""The agent's side of the API server: what it watches, its view of the node, and its writes.

Every change to the cluster goes through `actions.py`, so that a dry run can replace them all.
"""
