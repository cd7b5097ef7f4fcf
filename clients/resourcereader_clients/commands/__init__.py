"""The commands for people, one module each, and the flags that they share."""
