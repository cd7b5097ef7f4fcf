"""The values that everything shares: quantities, resources, offers, selectors and errors.

Nothing here does I/O or imports another folder.
"""
