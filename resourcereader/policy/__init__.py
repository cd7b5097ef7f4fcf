"""Who gets what: the policy file's keys (`model`), and the arithmetic from free capacity to an offer.

A new key or a new kind of pool starts in `model.py`.
"""
