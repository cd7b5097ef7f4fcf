"""Exact offers of a Kubernetes cluster's spare capacity. Only the names in `__all__` are public."""

from resourcereader.errors import InputError, RefusedError, ResourceReaderError, UnavailableError
from resourcereader.quantity import Quantity
from resourcereader.reader import ALL_CLUSTERS, Notifier, Offer, Pool, ResourceReader

__all__ = [
    "ALL_CLUSTERS",
    "InputError",
    "Notifier",
    "Offer",
    "Pool",
    "Quantity",
    "RefusedError",
    "ResourceReader",
    "ResourceReaderError",
    "UnavailableError",
]
