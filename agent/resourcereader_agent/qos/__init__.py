"""The strategies that protect the owners, in a folder for each resource, and what they share.

A strategy reads `Settings` and measurements, and hands the executor the values that it wants.
"""
