"""Changes of offers, in bounded memory. When it is full, small and old changes go first."""

import heapq
from collections import Counter
from collections.abc import Iterator

from msgspec import Struct

MAX_CHANGES = 60_000
MAX_CHANGES_A_SERIES = 2000
MIN_CHANGES_A_SERIES = 4
MAX_SERIES = 20_000

Series = tuple[str, str]
"""A pool and a resource."""


class Entry(Struct, frozen=True, gc=False):
    time: float
    old: int
    new: int
    """In the scheduler's units."""
    cause: str


class ChangeRecord:
    """Each peer, pool and resource has an equal part of the room, so a busy one displaces no other."""

    def __init__(self) -> None:
        self.forgotten: Counter[str] = Counter()
        """By peer."""
        self._by_peer: dict[str, dict[Series, list[Entry]]] = {}
        self._series = 0
        self._trimmed_at = 1

    def add(self, peer: str, series: Series, entry: Entry) -> None:
        of_peer = self._by_peer.setdefault(peer, {})
        if series not in of_peer:
            if self._series >= MAX_SERIES:
                self.forgotten[peer] += 1
                return
            self._series += 1
        of_peer.setdefault(series, []).append(entry)
        self._trim(peer, of_peer[series], entry.time)
        # Series that filled up while there were few must make room for the newcomers.
        if self._series >= 1.25 * self._trimmed_at:
            self._trimmed_at = self._series
            for other, of_other in self._by_peer.items():
                for entries in of_other.values():
                    self._trim(other, entries, entry.time)

    def of(self, peer: str) -> Iterator[tuple[Series, Entry]]:
        return ((series, each) for series, entries in self._by_peer.get(peer, {}).items() for each in entries)

    def drop(self, peer: str) -> None:
        self._series -= len(self._by_peer.pop(peer, ()))
        self._trimmed_at = max(1, min(self._trimmed_at, self._series))
        del self.forgotten[peer]

    def _trim(self, peer: str, entries: list[Entry], now: float) -> None:
        room = max(MIN_CHANGES_A_SERIES, min(MAX_CHANGES_A_SERIES, MAX_CHANGES // self._series))
        if len(entries) <= room:
            return

        def worth(at: int) -> float:
            """A change ten times as large is kept a hundred times as long."""
            each = entries[at]
            return (each.new - each.old) ** 2 / (max(0, now - each.time) + 1)

        kept = heapq.nlargest(room * 3 // 4 - 1, range(len(entries) - 1), key=worth)
        self.forgotten[peer] += len(entries) - len(kept) - 1
        entries[:] = [*(entries[at] for at in sorted(kept)), entries[-1]]
