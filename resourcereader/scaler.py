"""The reader that lends only a share of what another one offers."""

from dataclasses import replace
from fractions import Fraction

from resourcereader.reader import Notifier, Offer, Pool, ResourceReader
from resourcereader.resources import quantity_of, unit_nanos


class Scaler:
    """Offers `max(own, share x amount)`, rounded down to the scheduler's unit."""

    def __init__(self, provider: ResourceReader, share: Fraction) -> None:
        self._provider = provider
        self._share = share

    async def read(self, cluster_id: str) -> Offer:
        offer = await self._provider.read(cluster_id)
        return replace(offer, pools=tuple(self._scale(pool) for pool in offer.pools))

    def register(self, notifier: Notifier) -> None:
        self._provider.register(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        await self._provider.remove_cluster(cluster_id)

    def _scale(self, pool: Pool) -> Pool:
        scaled = {}
        for name, amount in pool.resources.items():
            own = pool.own[name].nanos if name in pool.own else 0
            shared = amount.nanos * self._share.numerator // self._share.denominator
            scaled[name] = quantity_of(name, max(own, shared) // unit_nanos(name))
        return replace(pool, resources=scaled)
