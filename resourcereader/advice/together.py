"""Whether all the pods of several templates fit at once.

That is bin packing. A placement that is found proves yes, a sum that is too large proves no, and between
them the answer is that we cannot tell.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress

from resourcereader.accounting.eligibility import eligible_rows
from resourcereader.accounting.node_table import Columns
from resourcereader.accounting.pool_matcher import NodePool
from resourcereader.advice.demand import Demand
from resourcereader.advice.fit import Fit, asked_of, left_in
from resourcereader.model.offers import Offer, Pool, PoolKey

MAX_PARTS = 32

Nodes = Mapping[PoolKey, tuple[NodePool, Columns]]


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    wanted: int
    demand: Demand


@dataclass(frozen=True, slots=True, kw_only=True)
class PartFit:
    name: str
    wanted: int
    placed: int
    """In the best placement that was found."""
    alone: Fit


@dataclass(frozen=True, slots=True, kw_only=True)
class WholeFit:
    fits: bool | None
    """None if neither could be shown."""
    parts: tuple[PartFit, ...]

    @property
    def upper_bound(self) -> bool:
        """Whether a yes may be wrong, because of something that was not evaluated."""
        return any(part.alone.upper_bound for part in self.parts if part.wanted)

    def without_nodes(self) -> "WholeFit":
        return replace(
            self, parts=tuple(replace(part, alone=part.alone.without_nodes()) for part in self.parts)
        )


def whole_fit(parts: Sequence[Part], alone: Sequence[Fit], offer: Offer, nodes: Nodes) -> WholeFit:
    """Uses up the columns in `nodes`."""
    left = [left_in(pool) for pool in offer.pools]
    is_too_much = _exceeds(parts, offer, left) or any(
        part.wanted > its.replicas for part, its in zip(parts, alone, strict=True)
    )
    placed = [0] * len(parts)
    # Those with the fewest places to go choose first.
    for index in sorted(range(len(parts)), key=lambda index: alone[index].replicas):
        for pool, of_pool in zip(offer.pools, left, strict=True):
            placed[index] += _place(
                parts[index].demand, parts[index].wanted - placed[index], pool, of_pool, nodes
            )
    found = placed == [part.wanted for part in parts]
    return WholeFit(
        fits=True if found else False if is_too_much and not offer.gaps else None,
        parts=tuple(
            PartFit(name=part.name, wanted=part.wanted, placed=count, alone=its)
            for part, count, its in zip(parts, placed, alone, strict=True)
        ),
    )


def _exceeds(parts: Sequence[Part], offer: Offer, left: Iterable[Mapping[str, int]]) -> bool:
    needed: Counter[str] = Counter()
    for part in parts:
        ways = [asked_of(pool, part.demand) for pool in offer.pools]
        for name in ways[0] if ways else ():
            needed[name] += part.wanted * min(way.get(name, 0) for way in ways)
    return bool(needed - sum(map(Counter, left), Counter[str]()))


def _place(demand: Demand, wanted: int, pool: Pool, left: dict[str, int], nodes: Nodes) -> int:
    asked = asked_of(pool, demand)
    count = min(wanted, *(left.get(name, 0) // units for name, units in asked.items()))
    if count > 0 and not pool.upstream and pool.key in nodes:
        rules, columns = nodes[pool.key]
        count = _place_on_nodes(demand.in_pool(rules), count, columns)
    for name, units in asked.items():
        left[name] = left.get(name, 0) - max(0, count) * units
    return max(0, count)


def _place_on_nodes(demand: Demand, wanted: int, columns: Columns) -> int:
    def room(row: int) -> int:
        return min(columns.left[name][row] // units for name, units in demand.request.items())

    unplaced = wanted
    # The fullest first, which keeps large gaps for the templates that follow.
    for row in sorted(
        compress(range(len(columns.names)), eligible_rows(columns, demand.placement)[0]), key=room
    ):
        if count := min(unplaced, room(row)):
            unplaced -= count
            for name, units in demand.request.items():
                columns.left[name][row] -= count * units
    return wanted - unplaced
