"""The webhook, which confines peers' pods to their pools and makes borrowers. `rules.py` decides."""
