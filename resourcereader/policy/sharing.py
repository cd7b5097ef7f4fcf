"""Applies one policy to pools."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache

from msgspec.structs import replace

from resourcereader.model.offers import ALL_CLUSTERS, Pool, PoolKey, Stock
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import BATCH_OVERLAPS, IDLE_FLOOR, quantity_of, unit_nanos
from resourcereader.policy.arithmetic import Steps, Terms, apply_terms, divide, share_of
from resourcereader.policy.model import MAX_POOLS, PeerPolicy, Policy, PoolPolicy, ResourcePolicy
from resourcereader.policy.steps import Entry, Step, policy_entries

_UNLISTED = PeerPolicy(ALL_CLUSTERS)
_NO_RESOURCE_RULES = ResourcePolicy()
_NO_RULES = PoolPolicy()
_ZERO = Quantity(0)


@dataclass(slots=True)
class _Division:
    stock: Stock
    parts: dict[str, Mapping[str, int]] = field(default_factory=dict)
    """By resource, then by peer."""


class Sharing:
    """Results for configured pools are kept until the provider hands over a different object."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.peers = {peer.id: peer for peer in policy.peers}
        self._local_rules = {rules.key: rules for rules in policy.pools_in_force if not rules.upstream}
        self._upstream_rules = {rules.upstream: rules for rules in policy.pools if rules.upstream}
        self._scaled: dict[tuple[PoolKey, str], tuple[Pool, Pool]] = {}
        self._divisions: dict[PoolKey, _Division] = {}
        first_alike: dict[str, str] = {}
        self._alike = {
            peer.id: first_alike.setdefault(repr(replace(peer, id="")), peer.id) for peer in policy.peers
        }
        """For each peer, the first with the same terms. Without pods, they get the very same pools."""
        self._choosy = [peer.id for peer in policy.peers if peer.pools is not None]
        # An upstream can make pool names up. All else comes from the policy, and so is bounded.
        self._kept_out = lru_cache(maxsize=16 * MAX_POOLS)(self._peers_kept_out)
        self._fractions = cache(self._weighted_shares)

    def rules_for(self, pool: Pool) -> PoolPolicy:
        if pool.upstream:
            return self._upstream_rules.get(pool.upstream, _NO_RULES)
        return self._local_rules.get(pool.key, _NO_RULES)

    def peer(self, cluster_id: str) -> PeerPolicy:
        return self.peers.get(cluster_id, _UNLISTED)

    def why_excluded(self, pool: Pool, cluster_id: str) -> str | None:
        peer = self.peers.get(cluster_id)
        if peer is None:
            return "the peer is not listed" if self.policy.lists_all_peers else None
        if peer.pools is None or (pool.name or pool.prefix) in peer.pools:
            return None
        # The name or address of an upstream's entry stands for all of its pools.
        return (
            "the pool is not in the peer's list"
            if self.rules_for(pool).handles.isdisjoint(peer.pools)
            else None
        )

    def scale(self, pool: Pool, cluster_id: str) -> Pool:
        listed = cluster_id in self.peers
        # Only what the policy names is kept, so that callers cannot make this grow.
        if pool.upstream or pool.key not in self._local_rules or (pool.own and not listed):
            return self._scale(pool, cluster_id)
        key = (pool.key, cluster_id if pool.own else self._alike.get(cluster_id, ALL_CLUSTERS))
        kept = self._scaled.get(key)
        if kept is None or kept[0] is not pool:
            kept = self._scaled[key] = (pool, self._scale(pool, cluster_id))
        return kept[1]

    def steps(self, pool: Pool, cluster_id: str) -> dict[str, Steps]:
        """For every resource that the pool or the policy names. An excluded peer is capped at 0."""
        rules, peer = self.rules_for(pool), self.peer(cluster_id)
        excluded = self.why_excluded(pool, cluster_id) is not None
        floor, steps = IDLE_FLOOR if pool.is_idle and not excluded else {}, {}
        for name in self._names(pool, rules, peer):
            cap = _ZERO if excluded else peer.max.get(name)
            terms = Terms(
                share=self.share(name, peer, rules),
                reserve=rules.reserve.get(name, _ZERO).nanos,
                cap=None if cap is None else cap.nanos,
                unit=unit_nanos(name),
                least=floor.get(name, 0) * unit_nanos(name),
            )
            part = self._part(pool, name, cluster_id) if self.policy.divide and not excluded else None
            available, own = pool.resources.get(name, _ZERO).nanos, pool.own.get(name, _ZERO).nanos
            steps[name] = apply_terms(available, own, terms, part)
        return steps

    def entries(self, pool: Pool, cluster_id: str, resource: str, steps: Steps) -> list[Entry]:
        """One resource's `steps`, as lines of `explain`."""
        if excluded := self.why_excluded(pool, cluster_id):
            return [(Step.EXCLUDED, excluded, -steps.available)]
        return policy_entries(steps, self.share(resource, self.peer(cluster_id), self.rules_for(pool)))

    def share(self, resource: str, peer: PeerPolicy, rules: PoolPolicy) -> Fraction:
        return self._share(
            rules.share, peer.share, self.policy.resources.get(resource, _NO_RESOURCE_RULES).share
        )

    def _share(
        self, of_pool: Fraction | None, of_peer: Fraction | None, specific: Fraction | None
    ) -> Fraction:
        """The most specific wins, except that a peer's or a pool's 0 beats all."""
        general = self.policy.share
        for share in (of_pool, of_peer):
            if share is not None:
                if not share:
                    return share
                general = share
        return general if specific is None else specific

    def _names(self, pool: Pool, rules: PoolPolicy, peer: PeerPolicy) -> Iterable[str]:
        written = [*self.policy.resources, *rules.reserve, *peer.max]
        if pool.is_idle:
            written = [*IDLE_FLOOR, *(name for name in written if name not in BATCH_OVERLAPS)]
        return dict.fromkeys([*pool.resources, *written])

    def _scale(self, pool: Pool, cluster_id: str) -> Pool:
        steps = self.steps(pool, cluster_id)
        resources = {name: quantity_of(name, each.offer // unit_nanos(name)) for name, each in steps.items()}
        own = {name: min(held, resources[name]) for name, held in pool.own.items() if name in resources}
        # A server further down the chain would raise a closed pool's zeros to the floor.
        is_idle = pool.is_idle and not self.why_excluded(pool, cluster_id)
        return Pool(
            name=pool.name,
            prefix=pool.prefix,
            resources=resources,
            own=own,
            is_idle=is_idle,
            upstream=pool.upstream,
        )

    def _part(self, pool: Pool, resource: str, cluster_id: str) -> int:
        rules, specific = self.rules_for(pool), self.policy.resources.get(resource, _NO_RESOURCE_RULES).share
        fractions = self._fractions(self._kept_out(pool.upstream, pool.key), rules.share, specific)
        reserve = rules.reserve.get(resource, _ZERO).nanos
        if pool.stock is None:
            # Nobody's use of a fixed or upstream pool is known here.
            whole = max(0, pool.resources.get(resource, _ZERO).nanos - reserve)
            return share_of(whole, fractions.get(cluster_id, Fraction(0)))
        division = self._divisions.get(pool.key)
        if division is None or division.stock is not pool.stock:
            division = self._divisions[pool.key] = _Division(pool.stock)
        if resource not in division.parts:
            unit = unit_nanos(resource)
            own = {peer: amounts.get(resource, 0) * unit for peer, amounts in pool.stock.own.items()}
            division.parts[resource] = divide(
                pool.stock.free.get(resource, 0) * unit, own, reserve, fractions
            )
        return division.parts[resource].get(cluster_id, 0)

    def _peers_kept_out(self, upstream: str, key: PoolKey) -> frozenset[str]:
        pool = Pool(name=key[0], prefix=key[1], upstream=upstream, resources={})
        return frozenset(peer for peer in self._choosy if self.why_excluded(pool, peer))

    def _weighted_shares(
        self, kept_out: frozenset[str], of_pool: Fraction | None, specific: Fraction | None
    ) -> Mapping[str, Fraction]:
        """A peer that may not use the pool, or has a share of 0 in it, has no weight there."""
        takers = {
            cluster_id: (share, peer.weight)
            for cluster_id, peer in self.peers.items()
            if cluster_id not in kept_out and (share := self._share(of_pool, peer.share, specific))
        }
        weights = sum(weight for _, weight in takers.values())
        return {
            cluster_id: Fraction(share.numerator * weight, share.denominator * weights)
            for cluster_id, (share, weight) in takers.items()
        }
