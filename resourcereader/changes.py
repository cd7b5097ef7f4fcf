"""What happened to a set of Kubernetes objects."""

from collections.abc import Mapping
from typing import Protocol, TypeAlias, TypeVar


class Identified(Protocol):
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


def differences(old: Mapping[str, T], new: Mapping[str, T]) -> list[Change[T]]:
    changes: list[Change[T]] = [(item, None) for key, item in old.items() if key not in new]
    for key, item in new.items():
        changes += changes_between(old.get(key), item)
    return changes
