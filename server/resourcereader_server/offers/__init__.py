"""Between the readers and the RPCs: each peer's cached offer, announcing changes, and agents' reports."""
