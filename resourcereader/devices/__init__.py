"""Devices under Dynamic Resource Allocation: which are free, and which a selector matches."""
