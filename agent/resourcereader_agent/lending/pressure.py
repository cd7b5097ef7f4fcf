"""When a node is under pressure, and when it has recovered."""

from collections.abc import Hashable, Mapping

from resourcereader.model.resources import CPU
from resourcereader_agent.config.settings import Watermarks
from resourcereader_agent.usage.metric_cache import MetricCache

# Volcano needs six high samples ten seconds apart.
DEFAULT_CPU_SECONDS = 50
MEMORY_SECONDS = 1.25
CPU_MEAN_SECONDS = 2


def level(cache: MetricCache, key: Hashable, resource: str) -> int | None:
    """Usage as pressure and eviction see it. CPU is a short mean, so that one dip is no recovery."""
    if (latest := cache.latest(key)) is None:
        return None
    mean = cache.mean_millicores(key, CPU_MEAN_SECONDS) if resource == CPU else None
    return latest.of(resource) if mean is None else mean


class Pressure:
    def __init__(self, hold_seconds: Mapping[str, float]) -> None:
        self.withdrawn = False
        """From sustained pressure on any resource until all are at or under their low watermarks."""
        self.pressed: list[str] = []
        """The resources that have been at or over their high watermarks for long enough."""
        self.doors_shut = False
        """Whether the loan has been withdrawn and the taint asked for, so that evictions may begin."""
        self._hold_seconds = hold_seconds
        self._high_since: dict[str, float] = {}

    def observe(
        self, now: float, percents: Mapping[str, int] | None, watermarks: Mapping[str, Watermarks]
    ) -> None:
        """With None, for a failed measurement, nothing is pressed and nothing recovers."""
        high = [
            resource for resource, percent in (percents or {}).items() if percent >= watermarks[resource].high
        ]
        self._high_since = {resource: self._high_since.get(resource, now) for resource in high}
        self.pressed = [
            resource for resource in high if now - self._high_since[resource] >= self._hold_seconds[resource]
        ]
        if self.pressed:
            self.withdrawn = True
        elif percents and all(percent <= watermarks[resource].low for resource, percent in percents.items()):
            self.withdrawn = False

    def reset(self) -> None:
        self.withdrawn, self.pressed, self._high_since = False, [], {}
