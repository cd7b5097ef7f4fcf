"""Long computations, done beside the event loop so that short calls do not wait for them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from resourcereader.model.errors import RefusedError

T = TypeVar("T")

PATIENCE_SECONDS = 3
_CALLS_AT_ONCE = 4
_ALONE_AFTER_SECONDS = 0.002


class SideWork:
    """One thread, since each one more would take another share of the interpreter from the loop."""

    def __init__(self) -> None:
        self._seats = asyncio.Semaphore(_CALLS_AT_ONCE)
        self._thread = ThreadPoolExecutor(1)
        self._under_way, self._ended_at = 0, 0.0

    @asynccontextmanager
    async def seat(self) -> AsyncIterator[None]:
        """Bounds the calls that are under way, and so the copies that they hold."""
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                await self._seats.acquire()
        except TimeoutError:
            raise RefusedError(
                "the server is busy with other Fit and Explain calls; try again", "RESOURCE_EXHAUSTED"
            ) from None
        try:
            yield
        finally:
            self._seats.release()

    async def run(self, work: Callable[[], T], *, is_short: bool = False) -> T:
        """`work` may read only what the loop does not change.

        Short work that comes alone is done on the spot, since waking the thread can take as long again.
        """
        loop = asyncio.get_running_loop()
        is_alone = not self._under_way and loop.time() >= self._ended_at + _ALONE_AFTER_SECONDS
        self._under_way += 1
        try:
            return work() if is_short and is_alone else await loop.run_in_executor(self._thread, work)
        finally:
            self._under_way, self._ended_at = self._under_way - 1, loop.time()
