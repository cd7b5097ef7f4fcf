"""The reader that lends only a part of what another one offers."""

import asyncio
import time

from resourcereader.model.offers import ALL_CLUSTERS, Notifier, Notifiers, Offer, ResourceReader
from resourcereader.policy.model import Policy
from resourcereader.policy.sharing import Sharing
from resourcereader.policy.values import parse_share

_LOOK_SECONDS = 10


class Scaler:
    """Offers `max(own, share x amount)`, rounded down to the scheduler's unit, or what a policy says."""

    def __init__(self, provider: ResourceReader, *, share: int | str = 100) -> None:
        """`share` is a percentage. Give a fraction of one as text, such as "12.5"."""
        self.sharing = Sharing(Policy(share=parse_share(str(share))))
        self.renewed_because = ""
        """What brought the present `sharing` about."""
        self.written = self.sharing.policy
        """With its schedules still to be read."""
        self._at: float | None = None
        self._shares: object = None
        self._provider = provider
        self._notify = Notifiers()
        provider.register(self._notify)

    async def read(self, cluster_id: str) -> Offer:
        # Taken first, so that a reload during the read cannot pair one policy's pools with another's terms.
        sharing = self.sharing
        offer = await self._provider.read(cluster_id)
        pools = sharing.scale_all(offer.pools, cluster_id)
        if sharing.policy.omit_closed_pools:
            pools = [pool for pool in pools if not sharing.why_closed(pool, cluster_id)]
        return Offer(tuple(pools), cacheable=offer.cacheable, gaps=offer.gaps)

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        await self._provider.remove_cluster(cluster_id)

    def apply(self, policy: Policy, at: float | None = None) -> None:
        """With `at`, schedules are read for that time, and not for the present."""
        self.written, self._at = policy, at
        self._renew(self.sharing.reclaimed, "the policy was changed")

    def set_reclaimed(self, peers: frozenset[str]) -> None:
        if moved := peers ^ self.sharing.reclaimed:
            peer = min(moved)
            self._renew(
                peers, f"peer {peer} was reclaimed" if peer in peers else f"peer {peer}'s reclaim was undone"
            )

    async def follow_schedules(self) -> None:
        """Windows open and close on the minute. Looking each time copes with a clock that is set anew."""
        while self._at is None:
            await asyncio.sleep(min(_LOOK_SECONDS, 60 - time.time() % 60))
            if self.written.shares_at(time.time()) != self._shares:
                self._renew(self.sharing.reclaimed, "a window in the policy's schedules opened or closed")

    def _renew(self, reclaimed: frozenset[str], because: str) -> None:
        self.renewed_because = because
        now = time.time() if self._at is None else self._at
        self._shares = self.written.shares_at(now)
        self.sharing = Sharing(self.written.at(now), reclaimed)
        self._notify(ALL_CLUSTERS)
