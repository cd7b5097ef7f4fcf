"""Answers pressure by evicting borrowers."""

import math

from resourcereader.resources import CPU, MEMORY
from resourcereader_agent.config import AgentConfig
from resourcereader_agent.events import NodePressureEvent
from resourcereader_agent.evictor import Candidate, Evictor
from resourcereader_agent.lending.pressure import Pressure, level
from resourcereader_agent.metric_cache import NODE
from resourcereader_agent.sampler import Sampler
from resourcereader_agent.view import NodeView

# Aims below the trigger, so that one spike causes one round.
AIM_BELOW_POINTS = 2
MEMORY_GRACE_SECONDS = 15
# Evicting a pod that uses less than this would free nothing.
_NEGLIGIBLE = {CPU: 10, MEMORY: 1 << 20}
# Memory that is an hour from being freed will not keep the node from running out.
_WORTH_WAITING_SECONDS = {CPU: math.inf, MEMORY: 60}
# The node's figures fall a little after a pod's do, so a leaving pod counts at its recent peak.
_SETTLE_SECONDS = 3


def excess(usage: int, allocatable: int, high_watermark: int) -> int:
    return usage - allocatable * (high_watermark - AIM_BELOW_POINTS) // 100


class Eviction:
    name = "Eviction"

    def __init__(self, view: NodeView, sampler: Sampler, pressure: Pressure, evictor: Evictor) -> None:
        self.active = False
        self._view = view
        self._sampler = sampler
        self._pressure = pressure
        self._evictor = evictor

    def refresh(self, config: AgentConfig) -> None:
        self.active = config.opted_in

    async def handle(self, event: NodePressureEvent) -> None:
        """Looks again before each victim, since the event may be old and an eviction takes time."""
        while await self._evict_one(event.resource):
            pass

    async def _evict_one(self, resource: str) -> bool:
        cache, node, config = self._sampler.cache, self._view.node, self._view.config
        usage = level(cache, NODE, resource)
        if usage is None or node is None or config is None or resource not in self._pressure.pressed:
            return False
        allocatable, high = node.allocatable.get(resource, 0), config.watermarks[resource].high
        needed, candidates = excess(usage, allocatable, high), []
        for uid, each in self._sampler.pods.items():
            if each.gone_at or self._evictor.is_leaving(each.pod, within=_WORTH_WAITING_SECONDS[resource]):
                needed -= max(
                    (sample.of(resource) for sample in cache.window(uid, _SETTLE_SECONDS)), default=0
                )
            elif each.is_borrower and (used := level(cache, uid, resource) or 0) >= _NEGLIGIBLE[resource]:
                candidates.append(Candidate(each.pod, used))
        if needed <= 0 or (victim := self._evictor.choose(candidates)) is None:
            return False
        percent, short, theirs = (
            usage * 100 // max(allocatable, 1),
            _amount(resource, needed),
            _amount(resource, victim.usage),
        )
        reason = (
            f"the node's {resource} is at {percent}%, over the watermark of {high}%; "
            f"{short} must be freed, and this borrower uses {theirs}"
        )
        longest = MEMORY_GRACE_SECONDS if resource == MEMORY else None
        await self._evictor.evict(victim.pod, reason, longest_grace=longest)
        return True


def _amount(resource: str, units: int) -> str:
    return f"{units}m" if resource == CPU else f"{units >> 20} MiB"
