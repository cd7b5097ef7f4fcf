"""The one merge of configuration layers."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any


def merge(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, key by key at every depth. `false`, 0 and "" count as set, and null does not."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, Mapping):
                below = merged.get(key)
                merged[key] = merge(below if isinstance(below, Mapping) else {}, value)
            elif value is not None:
                merged[key] = value
    return merged


def merge_patch(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    """The JSON merge patch that turns one into the other. Empty if they are equal."""
    patch: dict[str, Any] = dict.fromkeys(old.keys() - new.keys())
    for key, value in new.items():
        if isinstance(value, Mapping) and isinstance(old.get(key), Mapping):
            if inner := merge_patch(old[key], value):
                patch[key] = inner
        elif key not in old or old[key] != value or isinstance(old[key], bool) != isinstance(value, bool):
            patch[key] = value
    return patch


def frozen(value: Any) -> Any:
    """A copy that cannot be changed at any depth."""
    if isinstance(value, Mapping):
        return MappingProxyType({key: frozen(member) for key, member in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def thawed(value: Any) -> Any:
    """A copy in plain dictionaries and lists."""
    if isinstance(value, Mapping):
        return {key: thawed(member) for key, member in value.items()}
    return list(map(thawed, value)) if isinstance(value, list | tuple) else value
