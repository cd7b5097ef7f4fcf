"""Many peers' pools as they stood at one instant, read a peer at a time so that other work goes on."""

import asyncio
from collections.abc import Sequence
from typing import Self

from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.offers import ALL_CLUSTERS, Offer, Pool
from resourcereader.model.recent_peers import MAX_PEERS
from resourcereader.model.resources import Amounts
from resourcereader_clients.readers.assembly import Chain


class Moment:
    """Only an upstream's pools are read later, since each peer needs a call."""

    offer: Offer
    """Before the policy, for a peer with no pods."""

    def __init__(self, chain: Chain) -> None:
        self.sharing = chain.reader.sharing
        self.views = {} if chain.monitor.unknown_because else chain.monitor.views()
        self._chain = chain

    @classmethod
    async def of(cls, chain: Chain) -> Self:
        """The instant is that of the call. Raises if no pool's state is known."""
        moment = cls(chain)
        moment.offer = await chain.pools.read(ALL_CLUSTERS)
        return moment

    @property
    def peers(self) -> list[str]:
        """Those with pods, and then those that the policy or a reclaim names. No caller can add one."""
        holders = sorted({peer for view in self.views.values() for peer in view.held})
        listed = [peer for peer in holders if peer in self.sharing.peers]
        return [*dict.fromkeys([*listed, *holders, *self.sharing.peers, *self.sharing.reclaimed])][:MAX_PEERS]

    async def pools_of(self, peer: str) -> Sequence[Pool]:
        """Before the policy. Pools whose state is unknown are left out."""
        await asyncio.sleep(0)
        pools: Sequence[Pool] = self.offer.pools
        if peer != ALL_CLUSTERS and not self.offer.cacheable:
            try:
                pools = (await self._chain.pools.read(peer)).pools
            except ResourceReaderError:
                pools = [pool for pool in pools if not pool.upstream]
        views = self.views
        return [views[each.key].seen_by(peer) if each.stock and each.key in views else each for each in pools]

    def held(self, pool: Pool, peer: str) -> Amounts:
        """In this cluster. An upstream accounts for its own pools."""
        return self.views[pool.key].held.get(peer, {}) if pool.stock and pool.key in self.views else {}
