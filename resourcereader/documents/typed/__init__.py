"""The one way to read a typed document: declare it with `records`, and read it with `reader`.

The same declaration gives its error messages and its schema.
"""
