"""Feeds a local monitor from a live cluster, and tells it when the state is too old to trust."""

import asyncio
import logging
import sys
from collections.abc import Callable, Sequence
from typing import Any, Literal

from resourcereader.accounting.monitor import STILL_READING, LocalMonitor
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.accounting.surroundings_watch import SurroundingsWatch
from resourcereader.accounting.waiting import Waiting
from resourcereader.concurrency.awake_clock import AwakeClock
from resourcereader.concurrency.tasks import run_together
from resourcereader.kube.cache.informer import WATCH_SECONDS, Informer
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.cache.server_health import ServerHealth
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.kube.objects.nodes_and_pods import NODES, PODS
from resourcereader.kube.objects.reclaims import RECLAIMS, reclaimed_in
from resourcereader.kube.objects.unbound_pods import UNBOUND_PODS, UnboundPod
from resourcereader.model.changes import Change
from resourcereader.model.offers import DEFAULT_MAX_STALENESS
from resourcereader.model.records import NodeRecord

log = logging.getLogger(__name__)

_LOOK_SECONDS = 0.02


class ClusterFeed:
    """Watches nodes and pods. Offers are unknown until all is listed, and after too long an outage."""

    def __init__(
        self,
        monitor: LocalMonitor,
        location: ClusterLocation,
        *,
        max_staleness: float = DEFAULT_MAX_STALENESS,
        on_reclaims: Callable[[frozenset[str]], None] = lambda _: None,
        extent: Literal["requests", "offers", "fit"] = "fit",
    ) -> None:
        """Offers also need devices, and `fit` also namespaces and claim templates."""
        self._monitor = monitor
        self._max_staleness = max_staleness
        self.api = ApiClient(Credentials(location))
        self._expiry: asyncio.TimerHandle | None = None
        # A dead connection shows only when its watch outstays its time, so that must fit in the limit.
        self._period = seconds = max(1, int(min(WATCH_SECONDS, max_staleness / 2)))
        self._awake = AwakeClock()
        self.waiting = Waiting(monitor)
        shared: dict[str, Any] = {"on_status": self._review, "watch_seconds": seconds, "awake": self._awake}
        nodes = Informer(self.api, NODES, on_change=self._apply_nodes, **shared)
        self.pods = Informer(self.api, PODS, on_change=monitor.apply_pods, **shared)
        self.on_unbound: list[Callable[[Sequence[Change[UnboundPod]]], None]] = [self.waiting.apply_pods]
        self._unbound = Informer(self.api, UNBOUND_PODS, on_change=self._tell, name="unbound pods", **shared)
        self._needs_unbound, self._is_listed = asyncio.Event(), asyncio.Event()
        self._has_counted = False
        self._reclaims: Informer[ConfigMap] = OptionalInformer(
            self.api,
            RECLAIMS,
            without="the record of reclaimed peers",
            required=[nodes, self.pods],
            on_change=lambda _: on_reclaims(reclaimed_in(self._reclaims.objects)),
            name="reclaims",
            warns_late=True,
            **shared,
        )
        self.informers: list[Informer[Any]] = [nodes, self.pods, self._reclaims]
        self.around = None
        if extent != "requests":
            self.around = SurroundingsWatch(
                self.api,
                monitor,
                pods=self.pods,
                required=[nodes, self.pods],
                on_status=self._review,
                for_fit=extent == "fit",
            )
        self._health = ServerHealth(
            self.api, events=lambda: sum(each.events for each in self.informers), on_status=self._review
        )

    @property
    def surroundings(self) -> Surroundings:
        return self.around.now if self.around else Surroundings()

    async def run(self, *, list_only: bool = False) -> None:
        try:
            async with self.api:
                await run_together(
                    self._awake.run(),
                    self._health.run(self._period),
                    self.waiting.run(),
                    self._run_unbound(list_only),
                    self._count_once_listed(list_only),
                    *([self.around.run(list_only=list_only)] if self.around else ()),
                    *(each.run(list_only=list_only) for each in self.informers if each is not self._unbound),
                )
        finally:
            self._cancel_expiry()

    def watch_unbound_pods(self) -> None:
        """Only some policies need them. Once begun, it goes on."""
        if not self._needs_unbound.is_set():
            self._needs_unbound.set()
            self.informers.append(self._unbound)

    async def _run_unbound(self, list_only: bool) -> None:
        await self._needs_unbound.wait()
        await self._unbound.run(list_only=list_only)

    def _apply_nodes(self, changes: Sequence[Change[NodeRecord]]) -> None:
        self._monitor.apply_nodes(changes)
        self.waiting.apply_nodes(changes)

    def _tell(self, changes: Sequence[Change[UnboundPod]]) -> None:
        for listener in self.on_unbound:
            listener(changes)

    async def _count_once_listed(self, list_only: bool) -> None:
        """The first offer must already have the devices, and leave room for the waiting pods."""
        await self._is_listed.wait()
        if self.around:
            await self.around.counting.settled()
            # A script that runs a command every minute has been told often enough.
            if self.around.lack and (not list_only or sys.stderr.isatty()):
                # If the process is about to end, its one message should be the reason.
                while not list_only and any(each.may_be_refused for each in self.informers[:2]):  # noqa: ASYNC110
                    await asyncio.sleep(_LOOK_SECONDS)
                log.warning("%s", self.around.lack)
        await self.waiting.settled()
        self._has_counted = True
        self._review()

    def _review(self) -> None:
        self._cancel_expiry()
        present = [each for each in self.informers if not each.is_absent]
        outages = list(filter(None, (self._health.outage, *(informer.outage for informer in present))))
        oldest = min(outages, key=lambda outage: outage.since, default=None)
        if all(informer.synced for informer in present) and (not self.around or self.around.is_listed):
            self._is_listed.set()
        if not self._has_counted:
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
