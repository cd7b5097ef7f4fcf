"""Splits the bytes of a list or a watch into objects, from protobuf or JSON."""
