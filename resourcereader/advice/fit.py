"""The answer of `fit`: how many replicas of a pod would really run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from resourcereader.advice.room import Room
from resourcereader.model.quantity import Quantity


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolFit:
    name: str
    prefix: str
    replicas: int
    upper_bound: bool
    limited_by: tuple[str, ...]
    """Such as `offer: cpu` or `nodes: memory`."""
    within_offer: int
    """How many the offer alone would allow."""
    room: Room | None
    """None for a pool whose nodes are not known here, and for callers that may not use `explain`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    pools: tuple[PoolFit, ...]
    request: Mapping[str, Quantity]
    """One replica's effective request."""
    not_evaluated: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    """The pools that are left out, each with the reason."""
    dropped: tuple[str, ...] = ()
    """The fields of the pod's spec that Liqo does not deliver."""

    @property
    def replicas(self) -> int:
        return sum(pool.replicas for pool in self.pools)

    @property
    def upper_bound(self) -> bool:
        """Whether fewer may run, because of something that was not evaluated."""
        return bool(self.not_evaluated) or any(pool.upper_bound and pool.replicas for pool in self.pools)

    def without_nodes(self) -> "Fit":
        return replace(self, pools=tuple(map(_without_nodes, self.pools)))


def _without_nodes(pool: PoolFit) -> PoolFit:
    """Where the offer decides, a mention of the nodes would let a peer probe what it may not use."""
    by_offer = tuple(limit for limit in pool.limited_by if limit.startswith("offer:"))
    return replace(pool, room=None, limited_by=by_offer or pool.limited_by)
