"""Runs each strategy in a loop of its own, so that one that fails or is slow stops no other."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from resourcereader.concurrency.latency import Latencies
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import run_together
from resourcereader.model.errors import ResourceReaderError
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.qos.context import Factory, StrategyContext
from resourcereader_agent.qos.grey_control import GreyControl

log = logging.getLogger(__name__)

RETRY_SECONDS = 1
ROUND_SECONDS = 60
# Just after the sampler's tick, and together with the other strategies.
_PHASE_SECONDS = 0.02


_ROUNDS = Latencies("agent_round_seconds", "How long a strategy's round takes.", "strategy")


class QosManager:
    """Makes, sets up and runs the strategies. One that is off has its files restored."""

    def __init__(
        self,
        options: QosOptions,
        context: StrategyContext,
        factories: Mapping[str, Factory],
        *,
        switched_off: frozenset[str] = frozenset(),
    ) -> None:
        """Those that are switched off are still made and set up, for others to use."""
        self.context = context
        self.enabled = dict.fromkeys(factories, False)
        self.failures = Counter(dict.fromkeys(factories, 0))
        self._options = options
        self._factories = factories
        self._switched_off = switched_off
        self._set_up: set[str] = set()
        self._complain = LogOnce(log, logging.ERROR)

    async def run(self) -> None:
        for name in self._factories:
            with self._contained(name):
                self._make(name)
        grey_controls = self.context.policies.plugins.items()
        try:
            await run_together(
                *(self._run_grey_control(name, plugin) for name, plugin in grey_controls),
                *map(self._run_strategy, self._factories),
                self._tend_journal(),
            )
        finally:
            self.context.executor.journal.close()

    def why_no_limits(self) -> str | None:
        """Without its journal, the executor writes nothing."""
        return self._complain.standing.get("journal")

    @property
    def _may_act(self) -> bool:
        return self.context.view.settings is not None and self.context.view.node is not None

    def _make(self, name: str) -> None:
        if name not in self.context.strategies:
            self.context.strategies[name] = self._factories[name](self._options, self.context)

    async def _run_strategy(self, name: str) -> None:
        while True:
            pause: float = RETRY_SECONDS
            if self._may_act:
                with self._contained(name):
                    async with asyncio.timeout(ROUND_SECONDS):
                        pause = await self._round(name) or pause
            await asyncio.sleep(pause - (self.context.clock() - _PHASE_SECONDS) % pause + 0.001)

    async def _round(self, name: str) -> float:
        """Returns the pause before the next one."""
        self._make(name)
        strategy = self.context.strategies[name]
        if name not in self._set_up:
            strategy.set_up()
            self._set_up.add(name)
        enabled = name not in self._switched_off and strategy.interval > 0 and bool(strategy.enabled)
        if enabled != self.enabled[name]:
            log.info("%s is %s", name, "on" if enabled else "off")
            self.enabled[name] = enabled
        if not enabled:
            if name in self._holders():
                self.context.writer(name).reconcile(())
            return RETRY_SECONDS
        started = time.perf_counter()
        await strategy.run()
        _ROUNDS.note(name, started)
        return max(float(strategy.interval), 0)

    async def _run_grey_control(self, name: str, plugin: GreyControl) -> None:
        ready = self.context.policies.ready
        while True:
            with self._contained(name):
                if name not in ready:
                    plugin.set_up()
                    ready.add(name)
                await plugin.run()
                return
            await asyncio.sleep(RETRY_SECONDS)

    async def _tend_journal(self) -> None:
        """Mends it, and restores what an earlier run wrote for a plugin that is no longer installed."""
        while True:
            with self._contained("journal"):
                self.context.executor.journal.mend()
                for name in self.context.executor.holders() if self._may_act else ():
                    if name not in self._factories:
                        self.context.writer(name).reconcile(())
            await asyncio.sleep(RETRY_SECONDS)

    def _holders(self) -> list[str]:
        try:
            return self.context.executor.holders()
        except ResourceReaderError:
            # Reported once, by `_tend_journal`, and not by every strategy that is off.
            return []

    @contextmanager
    def _contained(self, name: str) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[name] += 1
            cause = str(error) or type(error).__name__
            expected = isinstance(error, ResourceReaderError | OSError)
            self._complain(f"{name} failed: {cause}; trying again", name, exc_info=not expected)
        else:
            self._complain.over(name)
