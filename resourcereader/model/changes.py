"""What happened to a set of Kubernetes objects."""

from collections.abc import Iterable
from typing import Generic, Protocol, TypeAlias, TypeVar


class Identified(Protocol):
    """An object that can be told from an earlier one of the same name."""

    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone outside namespaces."""

    @property
    def uid(self) -> str: ...


T = TypeVar("T", bound=Identified)

Change: TypeAlias = tuple[T | None, T | None]
"""One object before and after; None where it did not exist. Both sides have the same UID."""


def object_key(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def changes_between(old: T | None, new: T | None) -> list[Change[T]]:
    """What it takes to get from one object to the next of the same name."""
    if old is new or old == new:
        return []
    if old is not None and new is not None and old.uid != new.uid:
        return [(old, None), (None, new)]
    return [(old, new)]


class Relist(Generic[T]):
    """Compares a list with a cache as it arrives, so that the end costs only as much as has changed."""

    def __init__(self, objects: dict[str, T]) -> None:
        self._objects = objects
        self._unseen = dict(objects)
        self._changed: dict[str, T] = {}

    def receive(self, item: T) -> None:
        if self._unseen.pop(item.key, None) != item:
            self._changed[item.key] = item

    def commit(self) -> list[Change[T]]:
        """Brings the cache up to the list, in one step."""
        objects = self._objects
        changes: list[Change[T]] = [(objects.pop(key), None) for key in self._unseen]
        for key, item in self._changed.items():
            changes += changes_between(old, item) if (old := objects.get(key)) else [(None, item)]
        objects.update(self._changed)
        return changes


def bring_up_to(objects: dict[str, T], listed: Iterable[T]) -> list[Change[T]]:
    relist = Relist(objects)
    for item in listed:
        relist.receive(item)
    return relist.commit()
