"""Reading JSON and YAML as people save it, within limits: from a path to text, and on to plain values.

`typed/` takes it from there to records.
"""
