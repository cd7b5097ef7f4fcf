"""The answer of `explain`, as plain values."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from resourcereader.model.quantity import Quantity


@dataclass(frozen=True, slots=True)
class Line:
    step: str
    """A `Step`, or one that a newer server has added."""
    subject: str
    """The reason, peer, address or percentage that the step concerns."""
    amount: Quantity
    """Negative if the step takes away."""


@dataclass(frozen=True, slots=True, kw_only=True)
class NodeDetail:
    name: str
    unusable: str
    """Why, or empty."""
    allocatable: Mapping[str, Quantity]
    held: Mapping[str, Quantity]
    free: Mapping[str, Quantity]


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolExplanation:
    name: str
    prefix: str
    lines: Mapping[str, tuple[Line, ...]]
    """By resource. The amounts add up to its offer exactly."""
    offer: Mapping[str, Quantity]
    nodes: tuple[NodeDetail, ...] = ()
    is_idle: bool = False
    overuse: Mapping[str, Quantity] = field(default_factory=dict)
    """What the peer's pods hold beyond its entitlement."""


@dataclass(frozen=True, slots=True)
class Explanation:
    pools: tuple[PoolExplanation, ...]
    unknown: tuple[str, ...] = ()
    """The pools that are left out, each with the reason."""
    more_after: str = ""
    """On a page that is not the last, the name of its last node."""

    def with_page(self, page: "Explanation") -> "Explanation":
        more = {(pool.name, pool.prefix): pool.nodes for pool in page.pools}
        pools = (
            replace(pool, nodes=pool.nodes + more.get((pool.name, pool.prefix), ())) for pool in self.pools
        )
        return replace(self, pools=tuple(pools), more_after=page.more_after)
