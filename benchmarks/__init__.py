"""Measurements against real parts. Run them with `make bench`."""
