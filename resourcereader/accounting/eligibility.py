"""Which of a pool's nodes a pod accepts.

A set of nodes is an integer with one byte for each row of the table, so that the loops stay in C.
"""

from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from functools import partial
from itertools import compress
from typing import TypeVar

from resourcereader.accounting.node_account import Unusable
from resourcereader.accounting.node_table import Columns
from resourcereader.kube.objects.pod_spec import Placement, Term
from resourcereader.model.records import NodeRecord
from resourcereader.model.selectors import Toleration, tolerates

H = TypeVar("H", bound=Hashable)

ANY_TAINT = (Toleration("", None, ""),)

_WORDING = {Unusable.TAINTED: "pool lacks toleration"}


def eligible_rows(
    table: Columns, placement: Placement, closed: Mapping[str, Container[str]] | None = None
) -> tuple[bytes, dict[str, int]]:
    """1 for each node that the pod may run on, and how many each constraint rules out.

    `closed` has the names of nodes that other rules have ruled out.
    """
    reasons = Counter(filter(None, table.unusable))
    limits = {_WORDING.get(reason, reason.value): count for reason, count in reasons.items()}
    nodes = _where(table.unusable, lambda reason: reason is None)

    def narrow(constraint: str, kept: int) -> int:
        limits[constraint] = nodes.bit_count() - kept.bit_count()
        return kept

    nodes = narrow(
        "pod lacks toleration", nodes & _where(table.taints, partial(tolerates, placement.tolerations))
    )
    nodes = narrow("node selector", _matching(table, nodes, placement.selector))
    if placement.affinity is not None:
        attracted = 0
        for term in placement.affinity:
            attracted |= _matching(table, nodes, term)
        nodes = narrow("node affinity", attracted)
    for rule, names in (closed or {}).items():
        nodes = narrow(rule, nodes & ~int.from_bytes(bytes(map(names.__contains__, table.names))))
    return nodes.to_bytes(len(table.names)), limits


def accepted(nodes: Sequence[NodeRecord], placement: Placement) -> list[NodeRecord]:
    """In whatever pool or state they are."""
    labels = {key: [node.labels.get(key) for node in nodes] for key in placement.label_keys}
    names, taints = [node.key for node in nodes], [node.taints for node in nodes]
    chosen, _ = eligible_rows(Columns(names, [None] * len(nodes), taints, labels, {}), placement)
    return list(compress(nodes, chosen))


def reached(nodes: Sequence[NodeRecord], terms: tuple[Term, ...] | None) -> list[NodeRecord]:
    """By a node selector alone. None reaches all."""
    return accepted(nodes, Placement(Term(), terms, ANY_TAINT))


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
