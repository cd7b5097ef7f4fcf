"""What runs once in a cluster. It is used through its commands; only `slo` has public names."""

__all__: list[str] = []
