"""A policy, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

from resourcereader.accounting.ledger import NodePool
from resourcereader.model.offers import PoolKey, pool_key
from resourcereader.model.quantity import Quantity
from resourcereader.net.tls import Tls


@dataclass(frozen=True, kw_only=True)
class PoolPolicy:
    """At most one of `nodes`, `fixed` and `upstream` is set. An upstream's name goes to its unnamed pool."""

    name: str = ""
    prefix: str = ""
    share: Fraction | None = None
    reserve: Mapping[str, Quantity] = field(default_factory=dict)
    nodes: NodePool | None = None
    fixed: Mapping[str, Quantity] | None = None
    upstream: str = ""
    tls: Tls | None = None

    @property
    def key(self) -> PoolKey:
        return pool_key(self.name, self.prefix)

    @property
    def handles(self) -> set[str]:
        """What a peer's list of pools may call it."""
        return {handle for handle in (self.name, self.prefix, self.upstream) if handle} or {""}


@dataclass(frozen=True, kw_only=True)
class PeerPolicy:
    share: Fraction | None = None
    weight: int = 1000
    """In thousandths."""
    pools: frozenset[str] | None = None
    """None for all."""
    max: Mapping[str, Quantity] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Policy:
    share: Fraction = Fraction(1)
    resources: Mapping[str, Fraction | None] = field(default_factory=dict)
    """The share of each resource that the policy names."""
    divide: bool = False
    deny_unknown: bool = False
    pools: tuple[PoolPolicy, ...] = ()
    peers: Mapping[str, PeerPolicy] = field(default_factory=dict)

    @property
    def pools_in_force(self) -> tuple[PoolPolicy, ...]:
        return self.pools or (PoolPolicy(nodes=NodePool()),)

    @property
    def node_pools(self) -> list[NodePool]:
        return [pool.nodes for pool in self.pools_in_force if pool.nodes]
