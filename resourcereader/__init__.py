"""Exact offers of a Kubernetes cluster's spare capacity. Only the names in `__all__` are public.

They are imported on first use. The command runs this file before it can make Ctrl-C quiet.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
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


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from resourcereader.model import errors, offers, quantity

    return (vars(errors) | vars(offers) | vars(quantity))[name]


def __dir__() -> list[str]:
    return [*globals(), *__all__]
