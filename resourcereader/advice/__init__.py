"""`explain` and `fit`: why an offer is what it is, and what would run in it."""
