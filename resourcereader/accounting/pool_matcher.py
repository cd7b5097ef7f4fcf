"""Which pools a node is in."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from resourcereader.model.offers import PoolKey, pool_key
from resourcereader.model.records import NodeRecord
from resourcereader.model.selectors import Requirement, Selector, Toleration, matches


@dataclass(frozen=True, kw_only=True)
class NodePool:
    """A node belongs to the first firm pool and the first idle pool that match it."""

    name: str = ""
    prefix: str = ""
    selector: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    is_idle: bool = False
    """It has what agents lend. A firm pool has what the scheduler has not given out."""
    spare_nodes: int = 0
    """How many of its largest nodes the pool must be able to lose."""
    skips_leaving: bool = False
    minds_waiting: bool = False
    """Whether owners' waiting pods are counted for it."""

    @property
    def key(self) -> PoolKey:
        return pool_key(self.name, self.prefix)

    def shadows(self, later: "NodePool") -> bool:
        return self.is_idle == later.is_idle and self._requirements <= later._requirements

    @cached_property
    def _requirements(self) -> frozenset[Requirement]:
        return frozenset(self.selector)


class PoolMatcher:
    """Remembers each node's answer until its labels change, so the work can be done ahead in a thread."""

    def __init__(self, pools: Sequence[NodePool]) -> None:
        self.pools = tuple(pools)
        uses = Counter(requirement for pool in pools for requirement in pool.selector)
        # What only one pool asks for rules it out soonest.
        self._selectors = [tuple(sorted(pool.selector, key=uses.__getitem__)) for pool in pools]
        self._by_kind = [
            [index for index, pool in enumerate(pools) if pool.is_idle == kind] for kind in (False, True)
        ]
        self._known: dict[str, tuple[Mapping[str, str], Sequence[int]]] = {}

    def pools_of(self, node: NodeRecord) -> Sequence[int]:
        known = self._known.get(node.key)
        found = known[1] if known and known[0] == node.labels else self._match(node.labels)
        self._known[node.key] = (node.labels, found)
        return found

    def prepare(self, nodes: Iterable[NodeRecord]) -> None:
        for node in nodes:
            self.pools_of(node)

    def forget(self, name: str) -> None:
        self._known.pop(name, None)

    def _match(self, labels: Mapping[str, str]) -> Sequence[int]:
        firsts = (
            next((index for index in kind if matches(self._selectors[index], labels)), None)
            for kind in self._by_kind
        )
        return tuple(index for index in firsts if index is not None)
