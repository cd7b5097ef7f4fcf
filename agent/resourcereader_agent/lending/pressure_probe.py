"""Feeds the state machine, and keeps the node's taint in step with it."""

import asyncio
import logging
import math
import time
from collections.abc import Callable, Mapping
from contextlib import closing

from resourcereader.concurrency.log_once import LogOnce
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import RESOURCES, Settings
from resourcereader_agent.eviction.victims import is_negligible
from resourcereader_agent.lending.node_writer import NodeWriter
from resourcereader_agent.model.events import Event, NodePressureEvent
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.pressure import Guard, Watermarks
from resourcereader_agent.model.roles import justifies_taint
from resourcereader_agent.model.state import TAINT_SECONDS, State, StateMachine
from resourcereader_agent.usage.metric_cache import NODE, OWNERS
from resourcereader_agent.usage.sampler import Sampler
from resourcereader_agent.usage.stalls import StallMeter

log = logging.getLogger(__name__)


class PressureProbe:
    """Ticks with the sampler, and sends a `NodePressureEvent` on each tick on which borrowers must go."""

    name = "NodePressureProbe"

    def __init__(
        self,
        view: NodeView,
        sampler: Sampler,
        machine: StateMachine,
        writer: NodeWriter,
        put: Callable[[Event], None],
        obstacle: Callable[[], str | None],
    ) -> None:
        self.why_withdrawn = "an earlier run of the agent met pressure, and the node has not recovered yet"
        self.stalls = StallMeter(sampler)
        self._view = view
        self._sampler = sampler
        self._machine = machine
        self._writer = writer
        self._put = put
        self._obstacle = obstacle
        self._spared_since = math.inf
        self._warn = LogOnce(log)

    def refresh(self, config: Settings) -> None:
        machine, node = self._machine, self._view.node
        taint_is_ours = machine.guard or machine.state is State.STANDING_DOWN or (node and node.marked)
        if taint_is_ours and not config.opted_in:
            self._writer.want_taint(False)
        machine.configure(config.guard, lends=config.lending, tainted=bool(node and node.tainted))

    async def run(self) -> None:
        with closing(self.stalls):
            while True:
                await self._sampler.next_tick()
                if self._machine.guard and self._view.node:
                    self._evaluate(self._machine.guard, self._view.node)
                elif self.stalls.worst:
                    self.stalls.close()

    def _evaluate(self, guard: Guard, node: AgentNode) -> None:
        now, marks = asyncio.get_running_loop().time(), guard.watermarks
        machine, percents = self._machine, self._percents(marks, node)
        was_withdrawn, owners = machine.is_withdrawn, self._sampler.cache.latest(OWNERS)
        squeezed = machine.stalling.squeezed
        stalls = self.stalls.felt(now, guard.stall_limit, squeezed) if guard.stall_limit else {}
        machine.tick(now, percents, is_able=not self._obstacle() and owners is not None, stalls=stalls)
        if new := [name for name in machine.stalling.pressed if name not in squeezed]:
            self.why_withdrawn = "; ".join(stalls[name].described(name) for name in new)
            log.warning("%s, withdrawing the loan and squeezing borrowers", self.why_withdrawn)
        elif percents and machine.is_withdrawn != was_withdrawn:
            figures = ", ".join(
                f"{name} {percent}% (watermarks {marks[name].low}%-{marks[name].high}%)"
                for name, percent in percents.items()
            )
            why = f"sustained {' and '.join(machine.pressure.pressed)} pressure"
            self.why_withdrawn = f"{why}, which began at {figures}"
            log.warning(
                "%s: %s", f"{why}, withdrawing the loan" if machine.is_withdrawn else "recovered", figures
            )
        self._writer.want_taint(self._needs_taint(now))
        for resource in machine.evicts_for:
            self._put(NodePressureEvent(time.time(), resource))

    def _needs_taint(self, now: float) -> bool:
        """Borrowers that use too little to be evicted must not keep owners off a busy node for ever."""
        machine, sampler = self._machine, self._sampler
        if not machine.wants_taint:
            self._spared_since = math.inf
            return False
        borrowers = [
            pod
            for pod in self._view.pods.values()
            if justifies_taint(pod, time.time()) and not sampler.cgroups.is_static(pod)
        ]
        are_spared = not machine.stalling.pressed and all(
            is_negligible(resource, sampler.cache.level(pod.uid, resource))
            for resource in machine.pressure.pressed
            for pod in borrowers
        )
        if not (borrowers and are_spared):
            self._spared_since = math.inf
        elif machine.pressure.pressed:
            self._spared_since = min(self._spared_since, now)
        is_lifted = now >= self._spared_since + TAINT_SECONDS
        self._warn.only(["the borrowers use too little to be evicted, so they stay"] if is_lifted else [])
        return bool(borrowers) and not is_lifted

    def _percents(self, marks: Mapping[str, Watermarks], node: AgentNode) -> dict[str, int] | None:
        percents = {}
        for resource in RESOURCES:
            usage, whole = self._sampler.cache.level(NODE, resource), marks[resource].whole(node, resource)
            if usage is None or not whole or self._sampler.failure:
                return None
            percents[resource] = usage * 100 // whole
        return percents
