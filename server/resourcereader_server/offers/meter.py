"""Adds up what each peer's pods have held, and for how long."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from resourcereader.accounting.ledger import Movement
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.model.recent_peers import RecentPeers

Item = tuple[str, str]
"""A pool's name or prefix, and a resource."""


@dataclass(slots=True)
class _Bill:
    peer: str
    since: float
    held: dict[Item, int] = field(default_factory=dict)
    unit_seconds: defaultdict[Item, float] = field(default_factory=lambda: defaultdict(float))

    def bring_up_to(self, now: float) -> None:
        for item, units in self.held.items():
            self.unit_seconds[item] += units * (now - self.since)
        self.since = now


class Meter:
    """It follows each event, so a pod that comes and goes between two scrapes is counted in full."""

    def __init__(self, monitor: LocalMonitor, clock: Callable[[], float] = time.monotonic) -> None:
        self._monitor = monitor
        self._clock = clock
        self._bills: RecentPeers[_Bill] = RecentPeers()
        monitor.on_movement.append(self._note)
        self._note(Movement(peers={peer for totals in monitor.totals().values() for peer in totals.held}))

    def readings(self) -> Iterator[tuple[str, Item, float]]:
        """For each peer and item, the scheduler's units times seconds."""
        now = self._clock()
        for bill in self._bills.values():
            bill.bring_up_to(now)
            yield from ((bill.peer, item, figure) for item, figure in bill.unit_seconds.items())

    def _note(self, moved: Movement) -> None:
        if not moved.peers:
            return
        now, pools = self._clock(), self._monitor.totals()
        for peer in moved.peers:
            bill = self._bills.get(peer) or self._bills.put(peer, _Bill(peer, now))
            bill.bring_up_to(now)
            bill.held = {
                (name or prefix, resource): units
                for (name, prefix), totals in pools.items()
                for resource, units in totals.held.get(peer, {}).items()
            }
