"""The reader that passes on another server's offers."""

import asyncio
import logging
from contextlib import aclosing
from typing import Self

from resourcereader.errors import RefusedError, UnavailableError
from resourcereader.reader import ALL_CLUSTERS, DEFAULT_MAX_STALENESS, Notifier, Notifiers, Offer
from resourcereader.recent_peers import RecentPeers
from resourcereader.tasks import run_together
from resourcereader.tls import Tls
from resourcereader_clients import calls
from resourcereader_clients.channel import DEFAULT_CONNECT_TIMEOUT, Channel, NoAnswerError
from resourcereader_clients.route import route_headers
from resourcereader_clients.session import Session
from resourcereader_clients.transports import AsyncTransport

log = logging.getLogger(__name__)

# Liqo gives a read 5 s, and the last good answer has to reach it within that.
DEFAULT_UPSTREAM_TIMEOUT = 3.0
_RECHECK_SECONDS = 2.0


class ExternalMonitor:
    """Asks the upstream on every read, because not every plugin notifies of its changes.

    While the upstream is away, each peer gets its last answer for `max_staleness` seconds. Notifications
    flow while `run` does. An async context manager, which closes the connection.
    """

    def __init__(
        self,
        address: str,
        *,
        timeout: float = DEFAULT_UPSTREAM_TIMEOUT,
        connect_timeout: float = DEFAULT_CONNECT_TIMEOUT,
        max_staleness: float = DEFAULT_MAX_STALENESS,
        tls: Tls | None = None,
    ) -> None:
        channel = Channel(AsyncTransport, address, connect_timeout=connect_timeout, tls=tls)
        self._session = Session(channel, timeout=timeout)
        self._max_staleness = max_staleness
        self._notify = Notifiers()
        self._last_good: RecentPeers[Offer] = RecentPeers()
        self._down_since: float | None = None
        self._down_because = ""
        self._rest_until = 0.0
        self._subscribed = True

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    @property
    def answering(self) -> bool:
        return self._down_since is None

    async def run(self) -> None:
        """Follows the upstream's notifications until cancelled."""
        await run_together(self._relay(), self._recheck())

    async def read(self, cluster_id: str) -> Offer:
        clock = asyncio.get_running_loop().time
        if clock() >= self._rest_until:
            try:
                offer = await self._session.call_once(calls.read(cluster_id), headers=route_headers())
            except UnavailableError as error:
                self._note_down(error, clock())
            except RefusedError:
                self._note_up()
                self._last_good.discard(cluster_id)
                raise
            else:
                self._note_up()
                return self._last_good.put(cluster_id, offer)
        last = self._last_good.get(cluster_id)
        if last is None or self._down_since is None or clock() >= self._down_since + self._max_staleness:
            raise UnavailableError(f"upstream {self._down_because}")
        return last

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        self._last_good.discard(cluster_id)
        try:
            await self._session.call_once(calls.remove_cluster(cluster_id), headers=route_headers())
        except RefusedError as error:
            # A plugin without the method keeps nothing to remove.
            if error.code != "UNIMPLEMENTED":
                raise

    async def _relay(self) -> None:
        while True:
            try:
                async with aclosing(self._session.subscribe(on_loss=self._note_loss)) as notifications:
                    async for cluster_id in notifications:
                        self._subscribed = True
                        self._notify(cluster_id)
                return
            except RefusedError as error:
                if self._subscribed:
                    log.warning("%s; polling it every %g s instead", error, _RECHECK_SECONDS)
                self._subscribed = False
            await asyncio.sleep(_RECHECK_SECONDS)

    async def _recheck(self) -> None:
        """Prompts a read while the upstream cannot be expected to say when something changes."""
        while True:
            await asyncio.sleep(_RECHECK_SECONDS)
            if self._down_since is not None or not self._subscribed:
                self._notify(ALL_CLUSTERS)

    def _note_loss(self) -> None:
        # The read that this prompts starts the staleness clock, if the upstream is really gone.
        self._notify(ALL_CLUSTERS)

    def _note_down(self, error: UnavailableError, now: float) -> None:
        if self._down_since is None:
            log.warning("upstream %s", error)
            self._down_since = now
        self._down_because = str(error)
        if isinstance(error, NoAnswerError):
            # Otherwise every read would wait out its own deadline.
            self._rest_until = now + _RECHECK_SECONDS

    def _note_up(self) -> None:
        if self._down_since is not None:
            log.info("upstream %s answers", self._session.address)
        self._down_since, self._rest_until = None, 0.0
