"""Evicts when the node's memory is over the NodeSLO's threshold."""

from collections.abc import Callable, Iterator, Mapping

from resourcereader.model.resources import MEMORY
from resourcereader_agent.eviction.victims import Candidate, Shortage
from resourcereader_agent.qos.evicting import Evicting, permits
from resourcereader_agent.usage.metric_cache import NODE


class MemoryEvict(Evicting):
    name = "MemoryEvict"
    resource = MEMORY

    @property
    def interval(self) -> float:
        return self._options.memory_evict_interval_seconds

    @property
    def _cool_seconds(self) -> float:
        return self._options.memory_evict_cool_time_seconds

    @property
    def _gates(self) -> Mapping[str, Callable[[str], Shortage | None]]:
        return {
            "BEMemoryEvict": lambda gate: self._over_threshold(gate, self._used(), self._borrowers(gate)),
            "MemoryAllocatableEvict": self._over_allocatable,
            "MemoryEvict": lambda gate: self._over_threshold(gate, self._used(), self._by_usage(gate)),
        }

    def _used(self) -> int | None:
        context = self._context
        # Where these thresholds guard a loan too, it is withdrawn before anybody is evicted.
        guards_loan = context.config.opted_in and context.config.watermarks[MEMORY].from_node_slo
        withdrawn = context.pressure.doors_shut and MEMORY in context.pressure.pressed
        if not context.sampler.is_measuring or (guards_loan and not withdrawn):
            return None
        return usage.memory_bytes if (usage := context.usage.latest(NODE)) else None

    def _borrowers(self, gate: str) -> Iterator[Candidate]:
        """One that is not measured is spared: it would free nothing, so a gap in measuring would take all."""
        for pod in self._context.pods.values():
            if pod.is_borrower and permits(pod, gate) and (usage := self._context.usage.latest(pod.uid)):
                yield Candidate(pod, usage.memory_bytes, (pod.priority,), usage.memory_bytes)
