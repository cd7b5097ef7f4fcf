"""A result that is worked out again after changes, at a pace that churn cannot force."""

import asyncio
from collections.abc import Awaitable, Callable

_LEAST_REST_SECONDS, _LONGEST_REST_SECONDS = 0.1, 5
_REST_FOR_EACH_SECOND_OF_WORK = 10


class Recomputation:
    def __init__(self, work: Callable[[], Awaitable[None]]) -> None:
        self._work = work
        self._is_due = asyncio.Event()
        self._next_result: asyncio.Event | None = None
        self._under_way: asyncio.Event | None = None

    def mark_due(self) -> None:
        self._next_result = self._next_result or asyncio.Event()
        self._is_due.set()

    async def settled(self) -> None:
        """Returns once the result knows of every change so far."""
        if result := self._next_result or self._under_way:
            await result.wait()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            await self._is_due.wait()
            self._is_due.clear()
            began, self._under_way, self._next_result = clock(), self._next_result, None
            await self._work()
            if self._under_way:
                self._under_way.set()
            rest = min(_LONGEST_REST_SECONDS, (clock() - began) * _REST_FOR_EACH_SECOND_OF_WORK)
            await asyncio.sleep(max(_LEAST_REST_SECONDS, rest))
