"""The one work queue: keys, not snapshots, so that the latest state is what gets handled."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from resourcereader.concurrency.latency import Latencies
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import run_together
from resourcereader.model.errors import ResourceReaderError

K = TypeVar("K", bound=Hashable)
log = logging.getLogger(__name__)
_LATENCIES = Latencies("queue_work_seconds", "Time to handle one key, failed or not.", "queue")


@dataclass(frozen=True, kw_only=True)
class RetryPolicy:
    """Each key's delay doubles up to a cap. All retries of a queue also share one token bucket."""

    base_seconds: float = 1
    cap_seconds: float = 100
    per_second: float = 10
    burst: int = 100

    def delay(self, earlier_failures: int) -> float:
        return float(min(self.base_seconds * 2 ** min(earlier_failures, 64), self.cap_seconds))


class WorkQueue(Generic[K]):
    """Keys are handled in order, and never one key twice at once.

    Adding a key that is waiting does nothing. One that is being handled is handled again afterwards. A key
    whose handling raises is retried for ever, after its own back-off and a rate limit shared by all
    retries. `add` itself is never delayed.
    """

    def __init__(
        self, name: str, handle: Callable[[K], Awaitable[None]], retry: RetryPolicy | None = None
    ) -> None:
        self.name = name
        self.failures = 0
        self._handle = handle
        self._retry = retry or RetryPolicy()
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._waiting: set[K] = set()
        self._in_progress: set[K] = set()
        self._streaks: dict[K, int] = {}
        self._warn = LogOnce(log)
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._bucket_full_at = 0.0

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, key: K) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._waiting:
            self._waiting.add(key)
            if key not in self._in_progress:
                self._ready.put_nowait(key)

    def add_unless_failing(self, key: K) -> None:
        """For callers that add often: a key that has failed keeps to its back-off."""
        if key not in self._streaks:
            self.add(key)

    async def run(self, workers: int = 1) -> None:
        try:
            await run_together(*(self._work() for _ in range(workers)))
        finally:
            for timer in self._timers.values():
                timer.cancel()

    async def _work(self) -> None:
        while True:
            key = await self._ready.get()
            self._waiting.discard(key)
            self._in_progress.add(key)
            started = time.perf_counter()
            try:
                await self._handle(key)
            except Exception as error:
                self._note_failure(key, error)
            else:
                self._streaks.pop(key, None)
                self._warn.over(key)
            _LATENCIES.note(self.name, started)
            self._in_progress.discard(key)
            if key in self._waiting:
                self._ready.put_nowait(key)
            # A handler that never waits would otherwise hold the loop for the whole backlog.
            await asyncio.sleep(0)

    def _note_failure(self, key: K, error: Exception) -> None:
        self.failures += 1
        earlier = self._streaks.get(key, 0)
        self._streaks[key] = earlier + 1
        cause, unexpected = str(error) or type(error).__name__, not isinstance(error, ResourceReaderError)
        self._warn(f"{self.name}: {key}: {cause}; trying again", key, exc_info=unexpected)
        if key not in self._waiting:
            loop = asyncio.get_running_loop()
            delay = max(self._retry.delay(earlier), self._take_token(loop.time()))
            self._timers[key] = loop.call_later(delay, self.add, key)

    def _take_token(self, now: float) -> float:
        """How long until the token is due."""
        self._bucket_full_at = max(self._bucket_full_at, now) + 1 / self._retry.per_second
        return self._bucket_full_at - now - self._retry.burst / self._retry.per_second
