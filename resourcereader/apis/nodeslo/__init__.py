"""Koordinator's NodeSLO: each field with its range and default, and the CRD made from them."""
