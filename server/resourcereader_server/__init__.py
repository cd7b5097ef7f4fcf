"""What runs once in a cluster. It is used through its commands, and has no public names."""

__all__: list[str] = []
