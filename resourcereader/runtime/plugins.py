"""Other people's code, found through entry points."""

import logging
from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points
from typing import Generic, TypeVar

from resourcereader.model.errors import InputError

V = TypeVar("V")
log = logging.getLogger(__name__)


class Registry(Mapping[str, V], Generic[V]):
    """Things by name, in the order in which they were registered."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._members: dict[str, V] = {}

    def register(self, name: str, member: V) -> None:
        if name in self._members:
            raise InputError(f"there is already a {self._what} called {name}")
        self._members[name] = member

    def unregister(self, name: str) -> None:
        """An unknown name is no error."""
        self._members.pop(name, None)

    def clear(self) -> None:
        self._members.clear()

    def __getitem__(self, name: str) -> V:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._members))

    def __len__(self) -> int:
        return len(self._members)


def load_plugins(group: str, argument: object) -> None:
    """Calls each entry point of the group, in order of name."""
    for entry in sorted(entry_points(group=group), key=lambda entry: entry.name):
        try:
            entry.load()(argument)
        except (Exception, SystemExit):
            log.exception("the plugin %s failed to load; going on without it", entry.name)
        else:
            log.info("loaded the plugin %s", entry.name)
