"""Puts the parts together into the running agent, with its readiness and its metrics."""
