"""Watches for pressure, and keeps the node's taint in step with it."""

import asyncio
import logging
import time

from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import RESOURCES, AgentConfig
from resourcereader_agent.lending.node_writer import NodeWriter
from resourcereader_agent.lending.pressure import Pressure, level
from resourcereader_agent.model.events import NodePressureEvent
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.plugins.queues import EventQueue
from resourcereader_agent.usage.metric_cache import NODE
from resourcereader_agent.usage.sampler import Sampler

log = logging.getLogger(__name__)


class PressureProbe:
    name = "NodePressureProbe"

    def __init__(
        self, view: NodeView, sampler: Sampler, pressure: Pressure, writer: NodeWriter, queue: EventQueue
    ) -> None:
        self._view = view
        self._sampler = sampler
        self._pressure = pressure
        self._writer = writer
        self._queue = queue
        self._guarding = False
        self._ticks_withdrawn = 0

    def refresh(self, config: AgentConfig) -> None:
        """Detection carries on through a refresh."""
        node = self._view.node
        if config.opted_in and not self._guarding:
            # The taint is how an earlier run of the agent says that the node has not recovered yet.
            self._pressure.withdrawn = bool(node and node.tainted)
        if not config.opted_in:
            self._pressure.reset()
            if self._guarding or self._view.standing_down or (node and node.marked):
                self._writer.want_taint(False)
        self._guarding = config.opted_in

    async def run(self) -> None:
        while True:
            await self._sampler.next_tick()
            if self._guarding and self._view.config and self._view.node:
                self._evaluate(self._view.config, self._view.node)

    def _evaluate(self, config: AgentConfig, node: AgentNode) -> None:
        pressure, percents = self._pressure, self._percents(config, node)
        was_withdrawn = pressure.withdrawn
        pressure.observe(asyncio.get_running_loop().time(), percents, config.watermarks)
        if percents and pressure.withdrawn != was_withdrawn:
            marks = config.watermarks
            figures = ", ".join(
                f"{name} {percent}% (watermarks {marks[name].low}%-{marks[name].high}%)"
                for name, percent in percents.items()
            )
            what = (
                f"sustained {' and '.join(pressure.pressed)} pressure, withdrawing the loan"
                if pressure.withdrawn
                else "recovered"
            )
            log.warning("%s: %s", what, figures)
        # One tick withdraws the loan, the next taints the node, and evictions begin on the third.
        self._ticks_withdrawn = self._ticks_withdrawn + 1 if pressure.withdrawn else 0
        self._writer.want_taint(was_withdrawn and pressure.withdrawn and self._has_borrowers())
        pressure.doors_shut = self._ticks_withdrawn >= 3
        for resource in pressure.pressed if pressure.doors_shut else ():
            self._queue.put(NodePressureEvent(time.time(), resource))

    def _percents(self, config: AgentConfig, node: AgentNode) -> dict[str, int] | None:
        percents = {}
        for resource in RESOURCES:
            usage = level(self._sampler.cache, NODE, resource)
            whole = config.watermarks[resource].whole(node, resource)
            if usage is None or not whole or self._sampler.failure:
                return None
            percents[resource] = usage * 100 // whole
        return percents

    def _has_borrowers(self) -> bool:
        """Pods that will never be evicted, or are stuck terminating, must not keep owners off the node."""
        now = time.time()
        return any(
            pod.is_borrower and not pod.is_critical and (pod.deleted_by is None or pod.deleted_by > now)
            for pod in self._view.pods.values()
        )
