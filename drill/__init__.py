"""Breaks real components under churn, and checks what must hold. Not part of the distribution."""
