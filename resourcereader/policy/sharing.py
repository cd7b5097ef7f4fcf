"""Applies one policy to pools."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache

from msgspec.structs import replace

from resourcereader.model.offers import ALL_CLUSTERS, Pool, PoolKey
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import (
    BATCH_OVERLAPS,
    IDLE_FLOOR,
    in_fitting_notation,
    quantity_of,
    unit_nanos,
)
from resourcereader.policy.arithmetic import Part, Reserves, Steps, Terms, apply_terms, within_total
from resourcereader.policy.division import divide, with_minimums
from resourcereader.policy.limits import max_of, min_of, reserves_of, total_max_of
from resourcereader.policy.model import MAX_POOLS, PeerPolicy, Policy, PoolPolicy, ResourcePolicy
from resourcereader.policy.steps import Entry, Step, policy_entries

_UNLISTED = PeerPolicy(ALL_CLUSTERS)
_NO_RESOURCE_RULES = ResourcePolicy()
_NO_RULES = PoolPolicy()
_ZERO = Quantity(0)


@dataclass(slots=True)
class _Division:
    source: object
    parts: dict[str, tuple[Mapping[str, int], Mapping[str, int]]] = field(default_factory=dict)
    """By resource, then by peer: by weight alone, and with the minimums."""


class Sharing:
    """Results for configured pools are kept until the provider hands over a different object."""

    def __init__(self, policy: Policy, reclaimed: frozenset[str] = frozenset()) -> None:
        """`policy` has the shares of the moment."""
        self.policy, self.reclaimed = policy, reclaimed
        self.peers = {peer.id: peer for peer in policy.peers}
        self._local_rules = {rules.key: rules for rules in policy.pools_in_force if not rules.upstream}
        self._upstream_rules = {rules.upstream: rules for rules in policy.pools_in_force if rules.upstream}
        self._scaled: dict[tuple[PoolKey, str], tuple[Pool, Pool]] = {}
        self._divisions: dict[PoolKey, _Division] = {}
        first_alike: dict[str, str] = {}
        self._alike = {
            peer.id: first_alike.setdefault(repr(replace(peer, id="")), peer.id) for peer in policy.peers
        }
        """For each peer, the first with the same terms. Without pods, they get the very same pools."""
        self._with_minimums = [peer for peer in policy.peers if peer.min]
        self._named_by_peers = {name for peer in policy.peers for name in peer.resources}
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
        return "the peer is reclaimed" if cluster_id in self.reclaimed else self.why_closed(pool, cluster_id)

    def why_closed(self, pool: Pool, cluster_id: str) -> str | None:
        """By the policy. A reclaimed peer keeps its weight, so that its part goes back to the owners."""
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

    def scale_all(self, pools: Sequence[Pool], cluster_id: str) -> list[Pool]:
        scaled = [self._kept_scaled(pool, cluster_id) for pool in pools]
        for name, total in total_max_of(pools, self.peer(cluster_id)).items():
            offers = [each.resources.get(name, _ZERO).nanos // unit_nanos(name) for each in scaled]
            for at, units in enumerate(self._within_total(scaled, name, offers, total)):
                if units < offers[at]:
                    scaled[at] = _lowered(scaled[at], name, units)
        return scaled

    def all_steps(self, pools: Sequence[Pool], cluster_id: str) -> list[dict[str, Steps]]:
        """`steps` for each pool, with the peer's `totalMax` applied."""
        pairs = zip(pools, self.scale_all(pools, cluster_id), strict=True)
        return [self._steps_to(scaled, pool, cluster_id) for pool, scaled in pairs]

    def _steps_to(self, scaled: Pool, pool: Pool, cluster_id: str) -> dict[str, Steps]:
        steps, total_max = self.steps(pool, cluster_id), self.peer(cluster_id).total_max
        for name, each in steps.items():
            if (offer := scaled.resources[name].nanos) < each.offer and name in total_max:
                steps[name] = each._replace(within_total=offer, offer=offer)
        return steps

    def overuse(self, pools: Sequence[Pool], cluster_id: str) -> list[dict[str, Quantity]]:
        """For each pool, what the peer holds beyond its entitlement."""
        return [
            overuse_in(pool, self._steps_to(scaled, pool, cluster_id)) if pool.own else {}
            for pool, scaled in zip(pools, self.scale_all(pools, cluster_id), strict=True)
        ]

    def _within_total(self, pools: Sequence[Pool], name: str, offers: list[int], total: int) -> list[int]:
        floors = [IDLE_FLOOR.get(name, 0) * pool.is_idle for pool in pools]
        held = (pool.own.get(name, _ZERO).nanos // unit_nanos(name) for pool in pools)
        return list(map(max, within_total(offers, list(map(max, held, floors)), total), floors))

    def _kept_scaled(self, pool: Pool, cluster_id: str) -> Pool:
        is_apart = cluster_id in self.reclaimed or (pool.own and cluster_id not in self.peers)
        # Only what the policy names is kept, so that callers cannot make this grow.
        if pool.upstream or pool.key not in self._local_rules or is_apart:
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
            terms = Terms(
                share=self.share(name, peer, rules),
                reserves=reserves_of(pool, rules, name),
                cap=0 if excluded else max_of(pool, peer, name),
                unit=unit_nanos(name),
                least=floor.get(name, 0) * unit_nanos(name),
            )
            part = (
                self._part(pool, name, cluster_id, terms.reserves)
                if self.policy.divide and not excluded
                else None
            )
            available, own = pool.resources.get(name, _ZERO).nanos, pool.own.get(name, _ZERO).nanos
            steps[name] = apply_terms(available, own, terms, part)
        return steps

    def entries(self, pool: Pool, cluster_id: str, resource: str, steps: Steps) -> list[Entry]:
        """One resource's `steps`, as lines of `explain`."""
        if excluded := self.why_excluded(pool, cluster_id):
            return [(Step.EXCLUDED, excluded, -steps.available)]
        peer, rules = self.peer(cluster_id), self.rules_for(pool)
        share = self.share(resource, peer, rules)
        decides = next((each for each in (peer, rules) if each.share is not None), self.policy)
        is_scheduled = decides.share == share and any(
            each.share is decides.share for each in decides.schedules
        )
        return policy_entries(steps, share, is_scheduled=is_scheduled)

    def share(self, resource: str, peer: PeerPolicy, rules: PoolPolicy) -> Fraction:
        return self._share(rules.share, peer.share, self._specific(resource, peer))

    def _specific(self, resource: str, peer: PeerPolicy) -> Fraction | None:
        share = peer.resources.get(resource, _NO_RESOURCE_RULES).share
        return self.policy.resources.get(resource, _NO_RESOURCE_RULES).share if share is None else share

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
        written = [*self.policy.resources, *rules.reserve, *peer.max, *peer.total_max, *peer.resources]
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

    def _part(self, pool: Pool, resource: str, cluster_id: str, reserves: Reserves) -> Part:
        source: object = pool.stock or pool
        division = self._divisions.get(pool.key)
        if division is None or division.source is not source:
            division = _Division(source)
            # An upstream can make pool names up.
            if not pool.upstream:
                self._divisions[pool.key] = division
        if resource not in division.parts:
            division.parts[resource] = self._divided(pool, resource, reserves)
        by_weight, raised = division.parts[resource]
        return Part(by_weight.get(cluster_id, 0), raised.get(cluster_id, 0))

    def _divided(
        self, pool: Pool, resource: str, reserves: Reserves
    ) -> tuple[Mapping[str, int], Mapping[str, int]]:
        named = resource if resource in self._named_by_peers else None
        specific = self._specific(resource, _UNLISTED)
        fractions = self._fractions(
            self._kept_out(pool.upstream, pool.key), self.rules_for(pool).share, specific, named
        )
        # Nobody's use of a fixed or upstream pool is known here.
        free, own, unit = pool.resources.get(resource, _ZERO).nanos, {}, unit_nanos(resource)
        if pool.stock:
            free = pool.stock.free.get(resource, 0) * unit
            own = {peer: amounts.get(resource, 0) * unit for peer, amounts in pool.stock.own.items()}
        # What is kept for the owners is not handed out even when a peer holds more than its part.
        free -= reserves.for_lost_nodes + reserves.for_waiting_pods
        by_weight = divide(free, own, reserves.written, fractions)
        least = {
            peer.id: min_of(pool, peer, resource) for peer in self._with_minimums if resource in peer.min
        }
        if all(by_weight.get(peer, units) >= units for peer, units in least.items()):
            return by_weight, by_weight
        return by_weight, with_minimums(free, own, reserves.written, fractions, least)

    def _peers_kept_out(self, upstream: str, key: PoolKey) -> frozenset[str]:
        pool = Pool(name=key[0], prefix=key[1], upstream=upstream, resources={})
        return frozenset(peer for peer in self._choosy if self.why_closed(pool, peer))

    def _weighted_shares(
        self, kept_out: frozenset[str], of_pool: Fraction | None, specific: Fraction | None, named: str | None
    ) -> Mapping[str, Fraction]:
        """A peer that may not use the pool, or has a share of 0 in it, has no weight there.

        `named` is the resource, if some peer has a share of its own for it.
        """
        takers = {
            cluster_id: (share, peer.weight)
            for cluster_id, peer in self.peers.items()
            if cluster_id not in kept_out
            and (
                share := self._share(of_pool, peer.share, self._specific(named, peer) if named else specific)
            )
        }
        weights = sum(weight for _, weight in takers.values())
        return {
            cluster_id: Fraction(share.numerator * weight, share.denominator * weights)
            for cluster_id, (share, weight) in takers.items()
        }


def overuse_in(pool: Pool, steps: Mapping[str, Steps]) -> dict[str, Quantity]:
    return {
        name: in_fitting_notation(name, over)
        for name, held in pool.own.items()
        if name in steps and (over := steps[name].overuse(held.nanos)) >= unit_nanos(name)
    }


def _lowered(pool: Pool, resource: str, units: int) -> Pool:
    amount = quantity_of(resource, units)
    own = {**pool.own, resource: min(pool.own[resource], amount)} if resource in pool.own else pool.own
    return dataclasses.replace(pool, resources={**pool.resources, resource: amount}, own=own)
