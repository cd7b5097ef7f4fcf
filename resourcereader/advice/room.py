"""How many replicas each of a pool's nodes could take, whatever the offer and the other replicas."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import compress
from operator import eq
from typing import NamedTuple

from resourcereader.accounting.eligibility import eligible_rows
from resourcereader.accounting.node_table import Columns
from resourcereader.advice.demand import Demand
from resourcereader.advice.placement.scene import Limits


@dataclass(frozen=True, slots=True)
class Room:
    replicas: int
    limits: Mapping[str, int]
    """How many nodes each resource fills up or each constraint rules out."""


class NodeRooms(NamedTuple):
    names: Sequence[str]
    chosen: bytes
    """1 for each of those that accepts the pod."""
    counts: Sequence[int]
    """For each that does."""
    ruled_out: Mapping[str, int]
    filled_up: Mapping[str, int]

    def by_node(self) -> dict[str, int]:
        return {
            name: count
            for name, count in zip(compress(self.names, self.chosen), self.counts, strict=True)
            if count
        }

    def room(self, replicas: int | None = None, because: str = "") -> Room:
        """With `replicas`, a rule among them allows only so many."""
        is_lower = replicas is not None and replicas < sum(self.counts)
        limits = {**self.ruled_out, **({} if is_lower else self.filled_up)}
        if is_lower:
            limits[because] = limits.get(because, 0) + len(self.counts) - self.counts.count(0)
        return Room(
            sum(self.counts) if replicas is None else replicas,
            {name: limits[name] for name in sorted(limits, key=lambda name: -limits[name]) if limits[name]},
        )


def rooms_in(table: Columns, demand: Demand, limits: Limits) -> NodeRooms:
    chosen, ruled_out = eligible_rows(table, demand.placement, limits.closed)
    columns = {
        name: _divided(compress(table.left[name], chosen), units) for name, units in demand.request.items()
    }
    for rule, most in limits.on_each_node.items():
        columns[rule] = [most.get(name, 0) for name in compress(table.names, chosen)]
    on_each_node, *others = columns.values()
    for column in others:
        on_each_node = [
            least if least < count else count for least, count in zip(on_each_node, column, strict=True)
        ]
    filled_up = {name: sum(map(eq, column, on_each_node)) for name, column in columns.items()}
    return NodeRooms(table.names, chosen, on_each_node, ruled_out, filled_up)


def _divided(amounts: Iterable[int], units: int) -> list[int]:
    # Every pod asks for one slot, so one column never needs dividing.
    return list(amounts) if units == 1 else [amount // units for amount in amounts]
