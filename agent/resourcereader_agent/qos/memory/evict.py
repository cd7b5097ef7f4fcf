"""Measures the node's memory for the eviction rules."""

from resourcereader.model.resources import MEMORY
from resourcereader_agent.qos.eviction_rounds import Evicting
from resourcereader_agent.usage.metric_cache import NODE


class MemoryEvict(Evicting):
    """Goes by the latest sample, since memory cannot wait for a mean."""

    name = "MemoryEvict"
    resource = MEMORY

    def _node_usage(self) -> int | None:
        return usage.memory_bytes if (usage := self._context.usage.latest(NODE)) else None
