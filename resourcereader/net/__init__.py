"""Network addresses, and TLS files that may be rotated."""
