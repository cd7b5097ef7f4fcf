"""Liqo 1.x's ResourceSlices: what they ask, what they hold, and what is left to grant."""
