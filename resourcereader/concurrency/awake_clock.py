"""Tells a process's own pause, such as a stopped container or a moved machine, from others' silence."""

import asyncio

_TICK_SECONDS = 0.25
_PAUSE_SECONDS = 0.75


class AwakeClock:
    """The loop's clock, less the time in which the process did not run. It knows that only during `run`."""

    def __init__(self) -> None:
        self._paused = 0.0
        self._seen: float | None = None

    def __call__(self) -> float:
        now = asyncio.get_running_loop().time()
        if self._seen is not None:
            if now - self._seen > _PAUSE_SECONDS:
                self._paused += now - self._seen - _TICK_SECONDS
            self._seen = now
        return now - self._paused

    @property
    def paused_seconds(self) -> float:
        self()
        return self._paused

    async def run(self) -> None:
        self._seen = asyncio.get_running_loop().time()
        try:
            while True:
                await asyncio.sleep(_TICK_SECONDS)
                self()
        finally:
            self._seen = None
