"""The arithmetic of the strategies, with no I/O."""
