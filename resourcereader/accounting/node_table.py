"""A pool's nodes as columns, for questions that have to visit every node."""

from array import array
from collections.abc import Iterable, Mapping, MutableSequence, Sequence
from dataclasses import dataclass

from resourcereader.accounting.node_account import Member, Unusable
from resourcereader.model.selectors import Taint

# Callers choose the keys, so the columns that are kept must be bounded.
_MAX_COLUMNS = 32


@dataclass(frozen=True, slots=True)
class Columns:
    """A copy of some of a table's columns."""

    names: Sequence[str]
    unusable: Sequence[Unusable | None]
    taints: Sequence[tuple[Taint, ...]]
    labels: Mapping[str, Sequence[str | None]]
    left: Mapping[str, MutableSequence[int]]


class NodeTable:
    """A column is built when it is first asked for, and from then on kept current a row at a time.

    Walking the accounts themselves takes several times as long, because they are scattered in memory.
    """

    def __init__(self, members: Mapping[str, Member]) -> None:
        self._members = members
        self._rows = {name: row for row, name in enumerate(members)}
        self.names = list(members)
        self.unusable = [each.counted.unusable for each in members.values()]
        self.taints = [each.node.taints for each in members.values()]
        self._labels: dict[str, list[str | None]] = {}
        self._left: dict[str, array[int]] = {}

    def label(self, key: str) -> Sequence[str | None]:
        if key not in self._labels:
            if len(self._labels) >= _MAX_COLUMNS:
                self._labels.clear()
            self._labels[key] = [each.node.labels.get(key) for each in self._members.values()]
        return self._labels[key]

    def left(self, resource: str) -> MutableSequence[int]:
        """What the scheduler sees as left on each node: a batch figure is not cut by its overlap."""
        if resource not in self._left:
            if len(self._left) >= _MAX_COLUMNS:
                self._left.clear()
            self._left[resource] = array("q", [_left(member, resource) for member in self._members.values()])
        return self._left[resource]

    def columns(self, labels: Iterable[str], resources: Iterable[str]) -> Columns:
        return Columns(
            self.names,
            self.unusable[:],
            self.taints[:],
            {key: self.label(key)[:] for key in labels},
            {name: self.left(name)[:] for name in resources},
        )

    def refresh(self, name: str) -> None:
        """After a change to a node or its pods. A node that comes or goes needs a new table."""
        row, member = self._rows[name], self._members[name]
        self.unusable[row], self.taints[row] = member.counted.unusable, member.node.taints
        for key, values in self._labels.items():
            values[row] = member.node.labels.get(key)
        for resource, amounts in self._left.items():
            amounts[row] = _left(member, resource)


def _left(member: Member, resource: str) -> int:
    return max(0, member.node.allocatable.get(resource, 0) - member.account.held.get(resource, 0))
