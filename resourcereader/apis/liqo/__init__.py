"""Liqo 1.x's ResourceSlices and Tenants, and the sums over what has been granted."""
