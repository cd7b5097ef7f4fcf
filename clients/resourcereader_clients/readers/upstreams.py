"""The external monitors that a policy asks for, started and stopped as it is reloaded."""

import asyncio
from collections.abc import Iterable

from resourcereader.model.offers import Notifier
from resourcereader.net.tls import Tls
from resourcereader.policy.model import PoolPolicy
from resourcereader_clients.readers.external import ExternalMonitor

_Key = tuple[str, Tls | None]


class Upstreams:
    """One monitor for each upstream, which keeps its connection through a reload that still wants it."""

    def __init__(self, notifier: Notifier, *, max_staleness: float) -> None:
        self._notifier = notifier
        self._max_staleness = max_staleness
        self._monitors: dict[_Key, ExternalMonitor] = {}
        self._changed = asyncio.Event()

    def monitor_for(self, pool: PoolPolicy) -> ExternalMonitor:
        return self._monitors[pool.upstream, pool.tls]

    def keep(self, pools: Iterable[PoolPolicy]) -> None:
        """An upstream that stays keeps its connection and its last answers. Changes nothing if it raises."""
        keys = [(pool.upstream, pool.tls) for pool in pools if pool.upstream]
        self._monitors = {key: self._monitors.get(key) or self._connect(*key) for key in keys}
        self._changed.set()

    async def run(self) -> None:
        tasks: dict[ExternalMonitor, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                await self._changed.wait()
                self._changed.clear()
                wanted = set(self._monitors.values())
                for monitor in tasks.keys() - wanted:
                    tasks.pop(monitor).cancel()
                for monitor in wanted - tasks.keys():
                    tasks[monitor] = group.create_task(_run_and_close(monitor))

    def _connect(self, address: str, tls: Tls | None) -> ExternalMonitor:
        monitor = ExternalMonitor(address, max_staleness=self._max_staleness, tls=tls)
        monitor.register(self._notifier)
        return monitor


async def _run_and_close(monitor: ExternalMonitor) -> None:
    async with monitor:
        await monitor.run()
