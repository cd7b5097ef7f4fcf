"""Why an offer is what it is, and what would fit in it."""
