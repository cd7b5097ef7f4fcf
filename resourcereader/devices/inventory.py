"""The devices that exist, and which of them are taken."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.devices.selection import can_evaluate, selected
from resourcereader.kube.objects.devices import Claim, DeviceClass, DeviceId, DeviceSlice
from resourcereader.model.text import quoted

_warn = LogOnce(logging.getLogger(__name__))


class Shelf(NamedTuple):
    """A slice of its pool's latest generation."""

    devices: DeviceSlice
    present: int
    """Without those that an earlier slice of the pool also names."""
    claims: Mapping[str, int]
    """What each claim has taken."""

    @property
    def free(self) -> int:
        return self.present & ~sum(self.claims.values())


@dataclass(frozen=True, slots=True)
class Inventory:
    shelves: tuple[Shelf, ...]
    classes: Mapping[str, DeviceClass]
    claims: Mapping[str, Claim]

    @classmethod
    def of(
        cls, slices: Iterable[DeviceSlice], classes: Mapping[str, DeviceClass], claims: Mapping[str, Claim]
    ) -> "Inventory":
        takers = {device: key for key, each in claims.items() for device in each.taken}
        pools = defaultdict[tuple[str, str], list[DeviceSlice]](list)
        for each in sorted(slices, key=lambda each: each.key):
            pools[each.driver, each.pool].append(each)
        return cls(
            tuple(shelf for pool in pools.values() for shelf in _shelves(pool, takers)), classes, claims
        )

    def by_class(self, shelf: Shelf) -> Iterator[tuple[str, int]]:
        """A device that we cannot count for certain is in no class."""
        for name, each in self.classes.items():
            passing, failing = selected(shelf.devices, each.selectors)
            if failing and not all(map(can_evaluate, each.selectors)):
                _warn(
                    f"the device class {quoted(name)} is not offered: "
                    "its selector uses a function that we lack, or costs too much",
                    name,
                )
            if members := passing & shelf.present & ~shelf.devices.unusual:
                yield name, members


def _shelves(pool: list[DeviceSlice], takers: Mapping[DeviceId, str]) -> Iterator[Shelf]:
    latest, seen = max(each.generation for each in pool), set()
    for each in (each for each in pool if each.generation == latest):
        present, claims = 0, dict[str, int]()
        for at, name in enumerate(each.names):
            present |= (name not in seen) << at
            seen.add(name)
            if taker := takers.get((each.driver, each.pool, name)):
                claims[taker] = claims.get(taker, 0) | 1 << at
        yield Shelf(each, present, claims)
