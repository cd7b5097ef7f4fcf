"""Karmada's estimator API, answered with one peer's offer."""
