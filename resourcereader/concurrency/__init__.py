"""Tools for long-running work: task groups, the one work queue, back-off, latencies and logging once."""
