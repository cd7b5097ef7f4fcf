"""Finds what the chart installed, and reaches its servers through the API server."""
