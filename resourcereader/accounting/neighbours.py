"""Where pods are, by what other pods' rules can see of them and by their own rules."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypeVar

from resourcereader.model.changes import Change
from resourcereader.model.pod_rules import HostPort, Identity, PodTerm
from resourcereader.model.records import PodRecord

K = TypeVar("K")
Whereabouts = dict[str, int] | str
"""How many are on each node. For a single pod it is only the node's name, which saves a dictionary."""


class Neighbours:
    def __init__(self, pods: Iterable[PodRecord] = ()) -> None:
        self._identities: dict[str, Whereabouts] = {}
        self._rules: dict[HostPort | PodTerm, Whereabouts] = {}
        self.apply((None, each) for each in pods)

    def apply(self, changes: Iterable[Change[PodRecord]]) -> None:
        for old, new in changes:
            if old is not None and old.identity:
                _take(self._identities, old.identity, old.node)
                for rule in old.rules:
                    _take(self._rules, rule, old.node)
            if new is not None and new.identity:
                _put(self._identities, new.identity, new.node)
                for rule in new.rules:
                    _put(self._rules, rule, new.node)

    def view(self, *, with_identities: bool) -> "Neighbours":
        """For another thread. It shares the counts on each node, which are copied in one step when read."""
        view = Neighbours()
        view._rules, view._identities = dict(self._rules), dict(self._identities) if with_identities else {}
        return view

    @property
    def rules(self) -> Iterable[HostPort | PodTerm]:
        return self._rules.keys()

    def nodes_with(self, rule: HostPort | PodTerm) -> Iterable[str]:
        return _counts(self._rules[rule])

    def count(self, sign: str, is_wanted: Callable[[Identity], bool]) -> Counter[str]:
        """By node. Only the identities that have `sign` in them are looked at."""
        total: Counter[str] = Counter()
        for text in [each for each in self._identities if sign in each]:
            if is_wanted(Identity.unpacked(text)):
                total.update(_counts(self._identities[text]))
        return total


def _counts(where: Whereabouts) -> dict[str, int]:
    return {where: 1} if isinstance(where, str) else where.copy()


def _put(index: dict[K, Whereabouts], key: K, node: str) -> None:
    if (where := index.get(key)) is None:
        index[key] = node
        return
    if isinstance(where, str):
        where = index[key] = {where: 1}
    where[node] = where.get(node, 0) + 1


def _take(index: dict[K, Whereabouts], key: K, node: str) -> None:
    where = index[key]
    if isinstance(where, dict) and where[node] > 1:
        where[node] -= 1
    elif isinstance(where, dict) and len(where) > 1:
        del where[node]
    else:
        del index[key]
