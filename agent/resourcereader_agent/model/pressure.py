"""When a node is under pressure, and when it has recovered."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader_agent.model.objects import AgentNode

# A node whose normal usage is above a low watermark recovers after this long.
_SETTLED_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Watermarks:
    """Percentages of allocatable, or of capacity."""

    low: int
    high: int
    of_capacity: bool = False

    def whole(self, node: AgentNode, resource: str) -> int:
        return (node.capacity if self.of_capacity else node.allocatable).get(resource, 0)


@dataclass(frozen=True)
class Guard:
    """By resource: the watermarks, and how long usage may stay over the high one."""

    watermarks: Mapping[str, Watermarks]
    hold_seconds: Mapping[str, float]
    stall_limit: float = 0


class Pressure:
    """Judges a series of readings. A failed one, given as None, is neither pressure nor recovery."""

    def __init__(self) -> None:
        self.pressed: list[str] = []
        """The resources that have been at or over their high watermarks for long enough."""
        self.is_calm = False
        """Every resource is at or under its low watermark, or has long stayed under its high one."""
        self.quiet_seconds = 0.0
        """For how long there has been no pressure, without a gap in measuring."""
        self._quiet_since: float | None = None
        self._high_since: dict[str, float] = {}

    def observe(self, now: float, percents: Mapping[str, int] | None, guard: Guard) -> None:
        marks, percents = guard.watermarks, percents or {}
        high = [resource for resource, percent in percents.items() if percent >= marks[resource].high]
        self._high_since = {resource: self._high_since.get(resource, now) for resource in high}
        self.pressed = [each for each in high if now - self._high_since[each] >= guard.hold_seconds[each]]
        if self.pressed or not percents or self._quiet_since is None:
            self._quiet_since = now
        self.quiet_seconds = now - self._quiet_since
        is_low = bool(percents) and all(percents[each] <= marks[each].low for each in percents)
        self.is_calm = is_low or (not high and self.quiet_seconds >= _SETTLED_SECONDS)
