"""CPU strategies: priority, suppression of the best-effort group, burst, and measuring for eviction."""
