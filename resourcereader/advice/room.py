"""How many replicas a pool's nodes could take, whatever the offer."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import compress
from operator import eq

from resourcereader.accounting.eligibility import eligible_rows
from resourcereader.accounting.node_table import Columns
from resourcereader.advice.demand import Demand


@dataclass(frozen=True, slots=True)
class Room:
    replicas: int
    limits: Mapping[str, int]
    """How many nodes each resource fills up or each constraint rules out."""


def room_in(table: Columns, demand: Demand) -> Room:
    chosen, limits = eligible_rows(table, demand.placement)
    columns = {
        name: _divided(compress(table.left[name], chosen), units) for name, units in demand.request.items()
    }
    on_each_node, *others = columns.values()
    for column in others:
        on_each_node = [
            least if least < count else count for least, count in zip(on_each_node, column, strict=True)
        ]
    for name, column in columns.items():
        limits[name] = sum(map(eq, column, on_each_node))
    return Room(
        sum(on_each_node),
        {name: limits[name] for name in sorted(limits, key=lambda name: -limits[name]) if limits[name]},
    )


def _divided(amounts: Iterable[int], units: int) -> list[int]:
    # Every pod asks for one slot, so one column never needs dividing.
    return list(amounts) if units == 1 else [amount // units for amount in amounts]
