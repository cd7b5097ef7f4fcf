"""Each peer's terms: from this process's own ledger, with a server's live loans if there is one."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from resourcereader.apis.liqo.terms import PeerTerms, PoolTerms, terms_of
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.offers import Offer, ResourceReader
from resourcereader.model.reports import LAPSE_SECONDS
from resourcereader.model.resources import IDLE_FLOOR, units_of
from resourcereader_clients.readers.assembly import Chain


class PeerOffers:
    """Says what a peer may be granted in each pool."""

    def __init__(self, chain: Chain, server: ResourceReader | None) -> None:
        self._chain = chain
        self._server = server
        self._clock = asyncio.get_running_loop().time
        self._silent_since: dict[str, float] = {}

    async def of(self, peers: Collection[str]) -> dict[str, PeerTerms]:
        live = (
            dict(zip(peers, await asyncio.gather(*map(self._live, peers)), strict=True))
            if self._server
            else {}
        )
        self._silent_since = {
            peer: self._silent_since.get(peer, self._clock()) for peer, offer in live.items() if offer is None
        }
        # Read last and with no pause between them, so that all are of one moment.
        sharing = self._chain.reader.sharing
        terms = {peer: terms_of(await self._chain.pools.read(peer), sharing, peer) for peer in peers}
        for peer, offer in live.items():
            pools = tuple(self._with_loan(pool, peer, offer) for pool in terms[peer].pools)
            terms[peer] = replace(terms[peer], pools=pools)
        return terms

    async def _live(self, peer: str) -> Offer | None:
        try:
            return await self._server.read(peer) if self._server else None
        except ResourceReaderError:
            return None

    def _with_loan(self, pool: PoolTerms, peer: str, offer: Offer | None) -> PoolTerms:
        """While the server is away nothing rises. Once an agent's report would have lapsed, all is 0."""
        theirs = next((each for each in offer.pools if each.key == pool.key), None) if offer else None
        # While a new policy has reached only one of us, the server's CPU may be no loan.
        if theirs and theirs.is_idle != pool.is_idle:
            theirs = None
        offered, used = (units_of(theirs.resources), units_of(theirs.own)) if theirs else ({}, {})
        figures = {
            name: offered[name] if pool.open_to_peer and offered.get(name, 0) > IDLE_FLOOR.get(name, 0) else 0
            for name in pool.revocable
            if name in {*offered, *pool.offer}
        }
        # The server's figure is divided and capped. Where that bites, node status gives the one before.
        bounded = {name: room for name, room in pool.room.items() if pool.offer[name] < room}
        waiting = offer is None and self._clock() < self._silent_since[peer] + LAPSE_SECONDS
        return replace(
            pool,
            offer={**pool.offer, **figures},
            room={**pool.room, **{name: max(units, bounded.get(name, 0)) for name, units in figures.items()}},
            used={**pool.used, **{name: used[name] for name in figures if name in used}},
            has={*pool.has, *figures},
            unknown=pool.revocable if waiting else frozenset(),
        )
