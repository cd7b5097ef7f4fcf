"""What an informer needs to know about one type of object."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from resourcereader.model.changes import T


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[T]):
    """The decoders keep only what is used, and raise `ValueError` for an object that makes no sense."""

    path: str
    """The collection, such as `/api/v1/namespaces/default/configmaps`."""
    from_json: Callable[[bytes], T]
    from_protobuf: Callable[[bytes], T] | None = None
    """Much faster, but only built-in types have it."""
    field_selector: str = ""
    label_selector: str = ""
    if_missing: str = ""
    """For a custom resource: what to say if the cluster lacks its definition."""
    if_unreadable: Callable[[T], T] = lambda last: last
    """From an object's last readable version, what the cache holds while the latest cannot be read."""

    @property
    def plural(self) -> str:
        return self.path.rpartition("/")[2]
