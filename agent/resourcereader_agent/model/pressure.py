"""When a node is under pressure, and when it has recovered."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader_agent.model.objects import AgentNode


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


class Pressure:
    """Judges a series of readings. A failed one, given as None, is neither pressure nor recovery."""

    def __init__(self) -> None:
        self.pressed: list[str] = []
        """The resources that have been at or over their high watermarks for long enough."""
        self.is_calm = False
        """Every resource is at or under its low watermark."""
        self._high_since: dict[str, float] = {}

    def observe(self, now: float, percents: Mapping[str, int] | None, guard: Guard) -> None:
        marks, percents = guard.watermarks, percents or {}
        high = [resource for resource, percent in percents.items() if percent >= marks[resource].high]
        self._high_since = {resource: self._high_since.get(resource, now) for resource in high}
        self.pressed = [each for each in high if now - self._high_since[each] >= guard.hold_seconds[each]]
        self.is_calm = bool(percents) and all(percents[each] <= marks[each].low for each in percents)
