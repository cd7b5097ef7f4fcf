"""Places replicas of several templates on a copy of the nodes, within an offer."""

from collections import Counter
from collections.abc import Iterator, MutableSequence, Sequence
from itertools import compress
from typing import NamedTuple

from resourcereader.accounting.eligibility import eligible_rows
from resourcereader.advice.counting import Nodes, asked_of, left_in
from resourcereader.advice.demand import Demand
from resourcereader.advice.placement.scene import Limits
from resourcereader.model.offers import Offer

_UNLIMITED = 1 << 62


class _Draw(NamedTuple):
    """What one replica takes from one store of a resource."""

    store: MutableSequence[int]
    row: int
    units: int


_Spot = tuple[_Draw, ...]
"""A node in a pool, or a pool whose nodes are not known."""


def _room(spot: Sequence[_Draw]) -> int:
    return min(store[row] // units for store, row, units in spot)


def _take(spot: Sequence[_Draw], replicas: int) -> None:
    for store, row, units in spot:
        store[row] -= replicas * units


class Packing:
    """It uses up the columns in `nodes`."""

    def __init__(self, offer: Offer, nodes: Nodes) -> None:
        self._offer, self._nodes = offer, nodes
        self._left = [{name: [units] for name, units in left_in(pool).items()} for pool in offer.pools]

    def place(self, demand: Demand, limits: Limits, wanted: int) -> int:
        """The fullest nodes first, which keeps large gaps for what follows. Gives how many found a place."""
        unplaced = wanted
        for of_offer, on_nodes in self._spots(demand, limits):
            for spot in sorted(on_nodes, key=_room) if on_nodes != [()] else on_nodes:
                if (count := min(unplaced, _room(whole := (*of_offer, *spot)))) > 0:
                    _take(whole, count)
                    unplaced -= count
        return wanted - unplaced

    def count_sets(self, members: Sequence[tuple[Demand, Limits, int]]) -> int:
        """Each replica of each set goes to the first place that has room, until a set is left incomplete."""
        queues: list[tuple[list[_Spot], int]] = [
            (
                [
                    (*of_offer, *spot)
                    for of_offer, on_nodes in self._spots(demand, limits)
                    for spot in on_nodes
                ][::-1],
                wanted,
            )
            for demand, limits, wanted in members
        ]
        sets = 0
        while (taken := _place_a_set(queues)) is not None:
            # The next sets go to the same places, for as long as those last.
            used: Counter[tuple[int, int]] = Counter()
            for store, row, units in taken:
                used[id(store), row] += units
            again = min(store[row] // used[id(store), row] for store, row, _ in taken)
            _take(taken, again)
            sets += 1 + again
        return sets

    def _spots(self, demand: Demand, limits: Limits) -> Iterator[tuple[_Spot, list[_Spot]]]:
        for pool, left in zip(self._offer.pools, self._left, strict=True):
            asked = asked_of(pool, demand, limits.asked)
            of_offer = tuple(_Draw(left.get(name, [0]), 0, units) for name, units in asked.items())
            if pool.upstream or pool.key not in self._nodes:
                yield of_offer, [()]
                continue
            rules, columns = self._nodes[pool.key]
            here = demand.in_pool(rules)
            stores = [(columns.left[name], units) for name, units in here.request.items()]
            stores += (
                ([most.get(name, 0) for name in columns.names], 1) for most in limits.on_each_node.values()
            )
            if limits.one_a_node or limits.exclusive:
                is_single = (
                    limits.one_a_node or any(name in each for each in limits.exclusive)
                    for name in columns.names
                )
                stores.append(([1 if each else _UNLIMITED for each in is_single], 1))
            rows = compress(
                range(len(columns.names)), eligible_rows(columns, here.placement, limits.closed)[0]
            )
            yield of_offer, [tuple(_Draw(store, row, units) for store, units in stores) for row in rows]


def _place_a_set(queues: Sequence[tuple[list[_Spot], int]]) -> list[_Draw] | None:
    """Each queue has its first place last. One that is full stays full, and so is dropped."""
    taken = []
    for spots, unplaced in queues:
        while unplaced:
            if not spots:
                return None
            if (count := min(unplaced, _room(spots[-1]))) <= 0:
                spots.pop()
                continue
            _take(spots[-1], count)
            unplaced -= count
            taken += [each._replace(units=each.units * count) for each in spots[-1]]
    return taken or None
