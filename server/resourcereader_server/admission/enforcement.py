"""Refuses a peer's pod that would exceed its offer or grant. Accounts are kept only if a pool asks."""

import asyncio
import uuid
from collections.abc import Sequence
from typing import Any, cast

from msgspec.structs import replace

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.apis.liqo.objects import Slice
from resourcereader.apis.liqo.terms import PeerTerms, PoolTerms, terms_of
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.objects.unbound_pods import request_of
from resourcereader.model.errors import UnavailableError
from resourcereader.model.liqo_labels import TICKET_ANNOTATION
from resourcereader.model.offers import pool_label
from resourcereader.model.resources import BATCH_OVERLAPS, Amounts, add_into, as_plain, quantity_of
from resourcereader.model.text import quoted
from resourcereader.policy.model import Policy
from resourcereader_clients.readers.assembly import Chain, ChainSettings
from resourcereader_server.admission.claims import Claims
from resourcereader_server.admission.review import RefusalError, Seated


class Enforcement:
    def __init__(self, cluster: ClusterLocation, policy: Policy) -> None:
        self._chain = Chain(ChainSettings(cluster=cluster, extent="requests"), Policy(), None)
        feed = cast(ClusterFeed, self._chain.feed)
        self._claims = Claims(feed.pods.objects)
        feed.on_unbound.append(self._claims.apply)
        feed.watch_unbound_pods()
        self._is_needed = asyncio.Event()
        self.apply_policy(policy)

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        return self._chain.informers if self._is_needed.is_set() else ()

    def apply_policy(self, policy: Policy) -> None:
        if self._is_needed.is_set() or any(pool.enforce for pool in policy.pools_in_force):
            # The webhook dials no upstream.
            here = tuple(pool for pool in policy.pools if not pool.upstream)
            self._chain.apply(replace(policy, pools=here))
            self._is_needed.set()

    async def run(self) -> None:
        await self._is_needed.wait()
        async with self._chain.running():
            await asyncio.Event().wait()

    async def ticket_for(self, pod: Seated, slices: Sequence[Slice], *, dry_run: bool) -> str:
        """Counts the pod, and gives what to mark it with."""
        request = request_of(pod.spec)
        ticket: str = (pod.metadata.get("annotations") or {}).get(TICKET_ANNOTATION, "")
        if reason := self._chain.monitor.unknown_because:
            raise UnavailableError(reason)
        terms = terms_of(await self._chain.pools.read(pod.peer), self._chain.reader.sharing, pod.peer)
        pool = next((each for each in terms.pools if each.key == pod.pool.key), None)
        if pool is None:
            raise UnavailableError("the policy has just changed")
        if not (self._claims.take_back(pod.peer, ticket) and ticket.rpartition("/")[0] == pool.tag):
            ticket = f"{pool.tag}/{uuid.uuid4().hex}"
        asked, held = _as_offered(request, pool), self._held(pod.peer, terms)
        where = f"in the pool {pool_label(*pool.key)}"
        lacking = asked.keys() - pool.offer.keys() if pool.rules.nodes else set()
        _check(
            pod.peer, asked, held[pool.tag], dict.fromkeys(lacking, 0) | dict(pool.offer), f"offer {where}"
        )
        if slices:
            _check(pod.peer, asked, held[pool.tag], _granted(slices, pool), f"grant {where}")
        in_all: dict[str, int] = {}
        for amounts in held.values():
            add_into(in_all, amounts)
        _check(pod.peer, asked, in_all, terms.total_max, "limit for all pools")
        if not dry_run:
            self._claims.admit(pod.peer, ticket, request)
        return ticket

    def _held(self, peer: str, terms: PeerTerms) -> dict[str, dict[str, int]]:
        held, pools = (
            {each.tag: dict(each.used) for each in terms.pools},
            {each.tag: each for each in terms.pools},
        )
        for claim in self._claims.of(peer):
            named = pools.get(claim.ticket.rpartition("/")[0])
            borrows = not BATCH_OVERLAPS.keys().isdisjoint(claim.request)
            # Without its ticket, a pod may be bound for any pool of its kind.
            for pool in [named] if named else [each for each in terms.pools if each.is_idle == borrows]:
                add_into(held[pool.tag], _as_offered(claim.request, pool))
        return held


def _as_offered(request: Amounts, pool: PoolTerms) -> Amounts:
    return as_plain(request) if pool.is_idle else request


def _granted(slices: Sequence[Slice], pool: PoolTerms) -> Amounts:
    total: dict[str, int] = {}
    for grant in (each.grant for each in slices if each.grant and each.grant.pool == pool.tag):
        for name, units in grant.amounts.items():
            total[name] = total.get(name, 0) + units
    return total


def _check(peer: str, asked: Amounts, held: Amounts, limits: Amounts, what: str) -> None:
    over = [
        f"{name}: it asks for {quantity_of(name, units)}, "
        f"other pods have {quantity_of(name, held.get(name, 0))}, "
        f"and the limit is {quantity_of(name, limits[name])}"
        for name, units in sorted(asked.items())
        if units and name in limits and held.get(name, 0) + units > limits[name]
    ]
    if over:
        raise RefusalError(
            f"this pod would take the peer {quoted(peer)} over its {what} ({'; '.join(over)}). "
            "Lower its requests, end other pods, or ask the provider for more"
        )
