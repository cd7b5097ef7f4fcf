"""Answers pressure by evicting borrowers."""

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import AgentConfig
from resourcereader_agent.eviction.victims import Candidate, Relief, Shortage
from resourcereader_agent.lending.pressure import Pressure, level
from resourcereader_agent.model.events import NodePressureEvent
from resourcereader_agent.usage.metric_cache import NODE, MetricCache

# Aims below the trigger, so that one spike causes one round.
AIM_BELOW_POINTS = 2
# Evicting a pod that uses less than this would free nothing.
_NEGLIGIBLE = {CPU: 10, MEMORY: 1 << 20}


def excess(usage: int, allocatable: int, high_watermark: int) -> int:
    return usage - allocatable * (high_watermark - AIM_BELOW_POINTS) // 100


class Eviction:
    name = "Eviction"

    def __init__(self, view: NodeView, usage: MetricCache, pressure: Pressure, relief: Relief) -> None:
        self.active = False
        self._view = view
        self._usage = usage
        self._pressure = pressure
        self._relief = relief

    def refresh(self, config: AgentConfig) -> None:
        self.active = config.opted_in

    async def handle(self, event: NodePressureEvent) -> None:
        await self._relief.relieve(lambda: self._shortage(event.resource))

    def _shortage(self, resource: str) -> Shortage | None:
        node, config, usage = self._view.node, self._view.config, level(self._usage, NODE, resource)
        if usage is None or node is None or config is None or resource not in self._pressure.pressed:
            return None
        allocatable, marks = node.allocatable.get(resource, 0), config.watermarks[resource]
        if marks.from_node_slo:
            # That threshold comes with a strategy of its own.
            return None
        percent = usage * 100 // max(allocatable, 1)
        return Shortage(
            resource=resource,
            amount=excess(usage, allocatable, marks.high),
            cause=f"the node's {resource} is at {percent}%, over the watermark of {marks.high}%",
            candidates=[
                Candidate(pod, used, (pod.priority,), used)
                for uid, pod in self._view.pods.items()
                if pod.is_borrower
                and (used := level(self._usage, uid, resource) or 0) >= _NEGLIGIBLE[resource]
            ],
        )
