"""A peer's offer in each pool, in the form that granting needs."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from resourcereader.apis.liqo.objects import name_tag
from resourcereader.model.liqo_labels import CAPACITY_LABEL, IDLE
from resourcereader.model.offers import Offer, Pool, PoolKey
from resourcereader.model.resources import (
    BATCH_OVERLAPS,
    IDLE_FLOOR,
    Amounts,
    is_device,
    unit_nanos,
    units_of,
)
from resourcereader.model.selectors import Selector
from resourcereader.policy.limits import total_max_of
from resourcereader.policy.model import PoolPolicy
from resourcereader.policy.sharing import Sharing


@dataclass(frozen=True, kw_only=True)
class PoolTerms:
    key: PoolKey
    offer: Amounts
    room: Amounts
    """The offer before the peer's `max` and before dividing. Other peers' reservations come out of this."""
    used: Amounts
    """By this peer's pods, as far as that is known."""
    has: Collection[str]
    """The resources of its nodes, without those that only the policy names."""
    rules: PoolPolicy
    is_idle: bool
    open_to_peer: bool
    node_selector: Mapping[str, str]
    unknown: frozenset[str] = frozenset()
    """Resources whose figure cannot be had just now."""

    @property
    def name(self) -> str:
        return self.key[0] or self.key[1]

    @property
    def tag(self) -> str:
        return name_tag(self.name)

    @property
    def revocable(self) -> frozenset[str]:
        """The resources that are a loan."""
        return frozenset(IDLE_FLOOR if self.is_idle else BATCH_OVERLAPS)

    def is_kept_for_others(self, asked: Collection[str]) -> bool:
        """Whether its nodes are tainted to save them for devices, of which none is asked."""
        devices = set(filter(is_device, self.has))
        return self.rules.is_dedicated and bool(devices and asked) and devices.isdisjoint(asked)


@dataclass(frozen=True)
class PeerTerms:
    pools: tuple[PoolTerms, ...]
    complete: bool
    """False if some pool is left out because its state is unknown."""
    total_max: Amounts = field(default_factory=dict)
    """Over all pools. Their offers are not cut to it, since a slice may take all of it from one."""


def terms_of(unscaled: Offer, sharing: Sharing, peer: str) -> PeerTerms:
    pools = tuple(_pool_terms(pool, sharing, peer) for pool in unscaled.pools)
    return PeerTerms(pools, not unscaled.gaps, total_max_of(unscaled.pools, sharing.peer(peer)))


def _pool_terms(pool: Pool, sharing: Sharing, peer: str) -> PoolTerms:
    steps, rules = sharing.steps(pool, peer), sharing.rules_for(pool)
    nodes, divided = rules.nodes, sharing.policy.divide
    marked = {CAPACITY_LABEL: IDLE} if pool.is_idle else {}
    return PoolTerms(
        key=pool.key,
        offer={name: each.rounded // unit_nanos(name) for name, each in steps.items()},
        room={
            name: max(each.reserved if divided else each.shared, each.floored) // unit_nanos(name)
            for name, each in steps.items()
        },
        used=units_of(pool.own),
        has=pool.resources.keys(),
        rules=rules,
        is_idle=pool.is_idle,
        open_to_peer=sharing.why_excluded(pool, peer) is None,
        node_selector=(_as_labels(nodes.selector) if nodes else {}) | marked,
    )


def _as_labels(selector: Selector) -> dict[str, str]:
    """Nothing, unless the selector asks only for labels with one value each."""
    if all(each.operator == "In" and len(each.values) == 1 for each in selector):
        return {each.key: min(each.values) for each in selector}
    return {}
