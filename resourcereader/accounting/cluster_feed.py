"""Feeds a local monitor from a live cluster, and tells it when the state is too old to trust."""

import asyncio
import logging
from typing import Any

from resourcereader.accounting.monitor import STILL_READING, LocalMonitor
from resourcereader.concurrency.awake_clock import AwakeClock
from resourcereader.concurrency.tasks import run_together
from resourcereader.kube.cache.informer import WATCH_SECONDS, Informer
from resourcereader.kube.cache.server_health import ServerHealth
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.objects.nodes_and_pods import NODES, PODS
from resourcereader.model.offers import DEFAULT_MAX_STALENESS

log = logging.getLogger(__name__)


class ClusterFeed:
    """Watches nodes and pods. Offers are unknown until both are listed, and after too long an outage."""

    def __init__(
        self,
        monitor: LocalMonitor,
        location: ClusterLocation,
        *,
        max_staleness: float = DEFAULT_MAX_STALENESS,
    ) -> None:
        self._monitor = monitor
        self._max_staleness = max_staleness
        self.api = ApiClient(Credentials(location))
        self._expiry: asyncio.TimerHandle | None = None
        # A dead connection shows only when its watch outstays its time, so that must fit in the limit.
        self._period = seconds = max(1, int(min(WATCH_SECONDS, max_staleness / 2)))
        self._awake = AwakeClock()
        shared: dict[str, Any] = {"on_status": self._review, "watch_seconds": seconds, "awake": self._awake}
        self.informers: tuple[Informer[Any], ...] = (
            Informer(self.api, NODES, on_change=monitor.apply_nodes, **shared),
            Informer(self.api, PODS, on_change=monitor.apply_pods, **shared),
        )
        self._health = ServerHealth(
            self.api, events=lambda: sum(each.events for each in self.informers), on_status=self._review
        )

    async def run(self, *, list_only: bool = False) -> None:
        try:
            async with self.api:
                informers = (informer.run(list_only=list_only) for informer in self.informers)
                await run_together(self._awake.run(), self._health.run(self._period), *informers)
        finally:
            self._cancel_expiry()

    def _review(self) -> None:
        self._cancel_expiry()
        outages = list(filter(None, (self._health.outage, *(informer.outage for informer in self.informers))))
        oldest = min(outages, key=lambda outage: outage.since, default=None)
        if not all(informer.synced for informer in self.informers):
            self._monitor.set_unknown(STILL_READING + (f": {oldest.cause}" if oldest else ""))
            return
        loop = asyncio.get_running_loop()
        if oldest is not None and loop.time() >= oldest.since + self._max_staleness:
            self._expire(oldest.cause)
            return
        self._monitor.set_unknown(None)
        if oldest is not None:
            self._expiry = loop.call_at(oldest.since + self._max_staleness, self._expire, oldest.cause)

    def _expire(self, cause: str) -> None:
        reason = f"the cluster's state is more than {self._max_staleness:g} s old: {cause}"
        log.error("%s", reason)
        self._monitor.set_unknown(reason)

    def _cancel_expiry(self) -> None:
        if self._expiry is not None:
            self._expiry.cancel()
