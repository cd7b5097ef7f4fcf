"""Exact offers of a Kubernetes cluster's spare capacity. Only the names in `__all__` are public."""

from resourcereader.model.errors import InputError, RefusedError, ResourceReaderError, UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS, Notifier, Offer, Pool, ResourceReader
from resourcereader.model.quantity import Quantity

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
