"""The reader that lends only a part of what another one offers."""

from resourcereader.model.offers import ALL_CLUSTERS, Notifier, Notifiers, Offer, ResourceReader
from resourcereader.policy.model import Policy
from resourcereader.policy.sharing import Sharing
from resourcereader.policy.values import parse_share


class Scaler:
    """Offers `max(own, share x amount)`, rounded down to the scheduler's unit, or what a policy says."""

    def __init__(self, provider: ResourceReader, *, share: int | str = 100) -> None:
        """`share` is a percentage. Give a fraction of one as text, such as "12.5"."""
        self.sharing = Sharing(Policy(share=parse_share(str(share))))
        self._provider = provider
        self._notify = Notifiers()
        provider.register(self._notify)

    async def read(self, cluster_id: str) -> Offer:
        # Taken first, so that a reload during the read cannot pair one policy's pools with another's terms.
        sharing = self.sharing
        offer = await self._provider.read(cluster_id)
        sent = offer.pools
        if sharing.policy.omit_closed_pools:
            sent = tuple(pool for pool in sent if not sharing.why_excluded(pool, cluster_id))
        pools = tuple(sharing.scale(pool, cluster_id) for pool in sent)
        return Offer(pools, cacheable=offer.cacheable, gaps=offer.gaps)

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        await self._provider.remove_cluster(cluster_id)

    def apply(self, policy: Policy) -> None:
        self.sharing = Sharing(policy)
        self._notify(ALL_CLUSTERS)
