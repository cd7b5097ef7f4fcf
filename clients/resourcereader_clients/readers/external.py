"""The reader that passes on another server's offers."""

import asyncio
import logging
import math
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Self

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import run_together
from resourcereader.model.errors import RefusedError, ResourceReaderError, UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS, DEFAULT_MAX_STALENESS, Notifier, Notifiers, Offer
from resourcereader.model.recent_peers import RecentPeers
from resourcereader.net.tls import Tls
from resourcereader_clients.rpc import calls
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND, ROUTE, upstream_headers
from resourcereader_clients.rpc.channel import DEFAULT_CONNECT_TIMEOUT, Channel, NoAnswerError
from resourcereader_clients.rpc.session import Session
from resourcereader_clients.rpc.transports import AsyncTransport

log = logging.getLogger(__name__)

# Liqo gives a read 5 s, and the last good answer has to reach it within that.
DEFAULT_UPSTREAM_TIMEOUT = 3.0
# Each hop waits less than the one before it, so that only the hop next to a hung reader times out.
_TIMEOUT_FACTOR = 0.8
_RECHECK_SECONDS = 2.0
_READS_AT_ONCE = 32


@dataclass(slots=True)
class _Answer:
    """Kept for each peer, since an upstream can fail for one alone."""

    cluster_id: str
    offer: Offer | None = None
    failure: ResourceReaderError | None = None
    failing_since: float | None = None
    asked_at: float = -math.inf
    """When the read began that all this is from. A slower one that began earlier must not replace it."""

    @property
    def has_arrived(self) -> bool:
        return bool(self.offer or self.failure)


class ExternalMonitor:
    """Asks the upstream on every read, because not every plugin notifies of its changes.

    While the upstream fails, each peer gets its last answer for `max_staleness` seconds. Notifications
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
        self._clock = asyncio.get_running_loop().time
        self._timeout = timeout
        self._max_staleness = max_staleness
        self._notify = Notifiers()
        self._answers: RecentPeers[_Answer] = RecentPeers()
        self._answered_at = self._rest_until = float("-inf")
        self._subscribed = False
        self._outdated: str | None = None
        self._wake = asyncio.Event()
        self._warn = LogOnce(log, rewordings=False)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    @property
    def answering(self) -> bool:
        return all(answer.failing_since is None for answer in self._answers.values())

    async def run(self) -> None:
        """Follows the upstream's notifications until cancelled."""
        await run_together(self._listen(), self._relay())

    async def read(self, cluster_id: str) -> Offer:
        # On record before the first read, so that `_relay` asks again if a notification overtakes that.
        answer = self._answers.get(cluster_id) or self._answers.put(cluster_id, _Answer(cluster_id))
        # `_relay` keeps known answers current, so work that nobody is waiting for need not ask again.
        if not (answer.has_arrived and IN_BACKGROUND.get()):
            await self._ask(answer)
        since = answer.failing_since
        if answer.offer is not None and (since is None or self._clock() < since + self._max_staleness):
            return answer.offer
        assert answer.failure is not None
        raise answer.failure.with_traceback(None)

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        self._answers.discard(cluster_id)
        try:
            await self._session.call_once(calls.remove_cluster(cluster_id), headers=upstream_headers())
        except RefusedError as error:
            # A plugin without the method keeps nothing to remove.
            if error.code != "UNIMPLEMENTED":
                raise

    async def _ask(self, answer: _Answer) -> None:
        started = self._clock()
        timeout = self._timeout * _TIMEOUT_FACTOR ** max(0, len(ROUTE.get()) - 1)
        outcome: Offer | ResourceReaderError
        try:
            if started < self._rest_until and answer.has_arrived:
                raise UnavailableError(f"{self._session.address} did not answer in time")
            call = calls.read(answer.cluster_id)
            outcome = await self._session.call_once(call, headers=upstream_headers(), timeout=timeout)
        except ResourceReaderError as error:
            outcome = error
        if isinstance(outcome, Offer | RefusedError):
            self._answered_at, self._rest_until = self._clock(), -math.inf
        elif isinstance(outcome, NoAnswerError) and self._answered_at < started:
            # Otherwise every read would wait out its own deadline.
            self._rest_until = self._clock() + _RECHECK_SECONDS
        if started >= answer.asked_at:
            self._note(answer, outcome, started)

    def _note(self, answer: _Answer, outcome: Offer | ResourceReaderError, started: float) -> None:
        answer.asked_at = started
        if isinstance(outcome, Offer):
            answer.offer, answer.failure, answer.failing_since = outcome, None, None
        elif isinstance(outcome, RefusedError):
            self._warn(f"upstream {outcome}", outcome.code)
            answer.offer, answer.failure, answer.failing_since = None, outcome, None
        else:
            self._warn(f"upstream {outcome}", "away")
            answer.failure = UnavailableError(f"upstream {outcome}")
            answer.failing_since = answer.failing_since or started

    async def _listen(self) -> None:
        while True:
            try:
                async with aclosing(self._session.subscribe(on_loss=self._note_loss)) as notifications:
                    async for cluster_id in notifications:
                        self._subscribed = True
                        self._note_outdated(cluster_id)
                return
            except RefusedError as error:
                self._subscribed = False
                self._warn(
                    f"upstream {error}; polling it every {_RECHECK_SECONDS:g} s instead", "subscription"
                )
            await asyncio.sleep(_RECHECK_SECONDS)

    async def _relay(self) -> None:
        """Reads again, and only then notifies. Polls while the upstream cannot be expected to notify."""
        while True:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._wake.wait(), _RECHECK_SECONDS)
            self._wake.clear()
            outdated, self._outdated = self._outdated, None
            if not (self._subscribed and self.answering):
                outdated = ALL_CLUSTERS
            if outdated is not None:
                answers = [
                    each for each in self._answers.values() if outdated in (ALL_CLUSTERS, each.cluster_id)
                ]
                for start in range(0, len(answers), _READS_AT_ONCE):
                    await asyncio.gather(*map(self._ask, answers[start : start + _READS_AT_ONCE]))
                self._notify(outdated)
            if self.answering and self._warn.over("away"):
                log.info("upstream %s answers", self._session.address)

    def _note_loss(self) -> None:
        self._subscribed = False
        self._wake.set()

    def _note_outdated(self, cluster_id: str) -> None:
        self._outdated = cluster_id if self._outdated in (None, cluster_id) else ALL_CLUSTERS
        self._wake.set()
