"""Ending pods: how much must be freed (`shortages`), who goes first (`victims`), and the call (`evictor`).

Which rules are in force is in `config/eviction_rules.py`, and whom each may take in `model/roles.py`.
"""
