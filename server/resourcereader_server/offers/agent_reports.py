"""Takes in agents' reports, and lets them lapse."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.concurrency.awake_clock import AwakeClock
from resourcereader.concurrency.tasks import run_together
from resourcereader.model.errors import RefusedError, UnavailableError
from resourcereader.model.reports import LAPSE_SECONDS, Report
from resourcereader.model.text import quoted
from resourcereader_server.auth.token_review import BoundNode, TokenReviewer

MAX_AGENT_STREAMS = 16_384
START_GRACE_SECONDS = 15
# A token is checked when its stream opens, so this bounds how long a revoked one goes on working.
STREAM_SECONDS = 600
_SWEEP_SECONDS = 0.25
# Merely yielding keeps the loop full, and under churn calls then queue for as long as the recount lasts.
_RECOUNT_REST_SECONDS = 0.002


class Publishing:
    """The server's end of the agents' streams. A stream may speak only for its own node."""

    def __init__(self, monitor: LocalMonitor, reviewer: TokenReviewer | None) -> None:
        """With no reviewer, anyone may publish for any node."""
        self._monitor = monitor
        self._reviewer = reviewer
        self._streams: set[asyncio.Timeout] = set()
        self._closed = False
        self.clock = AwakeClock()
        """An agent is not silent for the time in which we could not hear it."""

    async def run(self) -> None:
        await run_together(self.clock.run(), self._sweep())

    async def _sweep(self) -> None:
        clock = self.clock
        while self._monitor.unknown_because:  # noqa: ASYNC110
            await asyncio.sleep(_SWEEP_SECONDS)
        grace_ends: float | None = clock() + START_GRACE_SECONDS
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            self._monitor.reports.expire(clock())
            # Agents that are queueing to show their tokens have found this server, and are not silent.
            queueing = self._reviewer is not None and self._reviewer.waiting > 0
            if grace_ends is not None and clock() >= grace_ends + (LAPSE_SECONDS if queueing else 0):
                grace_ends = None
                for _ in self._monitor.reports.end_grace():
                    await asyncio.sleep(_RECOUNT_REST_SECONDS)

    def close_all(self) -> None:
        self._closed = True
        for deadline in self._streams:
            if not deadline.expired():
                deadline.reschedule(0)

    async def receive(
        self, next_report: Callable[[], Awaitable[Report | None]], token: Callable[[], str]
    ) -> None:
        """Returns when the agent is done, has been silent too long, or is due to show its token again."""
        if self._closed or self._monitor.unknown_because:
            raise UnavailableError(self._monitor.unknown_because or "the server is shutting down")
        if len(self._streams) >= MAX_AGENT_STREAMS:
            raise RefusedError(f"{MAX_AGENT_STREAMS} agents are connected", "RESOURCE_EXHAUSTED")
        clock = asyncio.get_running_loop().time
        ends = clock() + STREAM_SECONDS * random.uniform(0.5, 1)
        with suppress(TimeoutError):
            async with asyncio.timeout(LAPSE_SECONDS) as deadline:
                self._streams.add(deadline)
                try:
                    bound = await self._reviewer.node_of(token()) if self._reviewer else None
                    while report := await next_report():
                        self._check_binding(report, bound)
                        self._monitor.reports.accept(report, self.clock())
                        if self._closed or clock() >= ends:
                            return
                        deadline.reschedule(clock() + LAPSE_SECONDS)
                finally:
                    self._streams.discard(deadline)

    def _check_binding(self, report: Report, bound: BoundNode | None) -> None:
        if bound is None:
            return
        if report.node != bound.name:
            raise RefusedError(
                f"the token is for the node {bound.name}, not {quoted(report.node)}", "PERMISSION_DENIED"
            )
        node = self._monitor.reports.nodes.get(report.node)
        if node and bound.uid not in ("", node.uid):
            raise RefusedError(f"the token is for an earlier node called {bound.name}", "PERMISSION_DENIED")
