"""How many replicas a pool's nodes could take, whatever the offer.

A set of nodes is an integer with one byte for each row of the table, so that the loops stay in C.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import compress
from operator import eq
from typing import TypeVar

from resourcereader.accounting.node_account import Unusable
from resourcereader.accounting.node_table import Columns
from resourcereader.advice.demand import Demand
from resourcereader.advice.pod_spec import Term
from resourcereader.model.selectors import tolerates

H = TypeVar("H", bound=Hashable)

_WORDING = {Unusable.TAINTED: "pool lacks toleration"}


@dataclass(frozen=True, slots=True)
class Room:
    replicas: int
    limits: Mapping[str, int]
    """How many nodes each resource fills up or each constraint rules out."""


def eligible_rows(table: Columns, demand: Demand) -> tuple[bytes, dict[str, int]]:
    """1 for each node that the pod may run on, and how many each constraint rules out."""
    reasons = Counter(filter(None, table.unusable))
    limits = {_WORDING.get(reason, reason.value): count for reason, count in reasons.items()}
    nodes = _where(table.unusable, lambda reason: reason is None)

    def narrow(constraint: str, kept: int) -> int:
        limits[constraint] = nodes.bit_count() - kept.bit_count()
        return kept

    nodes = narrow(
        "pod lacks toleration", nodes & _where(table.taints, partial(tolerates, demand.tolerations))
    )
    nodes = narrow("node selector", _matching(table, nodes, demand.selector))
    if demand.affinity is not None:
        attracted = 0
        for term in demand.affinity:
            attracted |= _matching(table, nodes, term)
        nodes = narrow("node affinity", attracted)
    return nodes.to_bytes(len(table.names)), limits


def room_in(table: Columns, demand: Demand) -> Room:
    chosen, limits = eligible_rows(table, demand)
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


def _matching(table: Columns, nodes: int, term: Term) -> int:
    for requirement in term.labels:
        nodes &= _where(table.labels[requirement.key], requirement.accepts)
    for requirement in term.name:
        nodes &= _where(table.names, requirement.accepts)
    return nodes


def _where(column: Sequence[H], accepts: Callable[[H], bool]) -> int:
    # Most columns hold one value, and counting it is much quicker than hashing each.
    if column and column[0] == column[-1] and column.count(column[0]) == len(column):
        return int.from_bytes(bytes([accepts(column[0])]) * len(column))
    verdicts = {value: accepts(value) for value in set(column)}
    return int.from_bytes(bytes(map(verdicts.__getitem__, column)))
