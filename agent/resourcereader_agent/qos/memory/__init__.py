"""Memory strategies: protection from reclaim, throttling, and measuring for eviction."""
