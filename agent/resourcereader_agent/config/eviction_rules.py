"""Which of the NodeSLO's evictions are on. The strategies act on them, and the loan stays clear of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.spec import THRESHOLD

_DEFAULT_GAP_POINTS = 2
_MOST_LOWER_SATISFACTION = 60


class Band(NamedTuple):
    """Percentages: eviction starts at one, and aims for the other."""

    start: int
    aim: int


@dataclass(frozen=True, kw_only=True)
class Triggers:
    """By gate, for the gates that are on."""

    bands: dict[str, Band]
    highest_priority: dict[str, int]
    """Of the pods that a priority-based gate may take."""


def triggers_of(slo: Spec, allows: Callable[[str], bool], warn: Callable[[str], None]) -> Triggers:
    limits = slo[THRESHOLD]
    bands: dict[str, Band] = {}
    priorities: dict[str, int] = {}

    def add(gate: str, prefix: str, priority_key: str = "") -> None:
        start = limits.get(f"{prefix}ThresholdPercent")
        if start is not None and allows(gate) and (not priority_key or priority_key in limits):
            bands[gate] = Band(start, limits.get(f"{prefix}LowerPercent", start - _DEFAULT_GAP_POINTS))
            if priority_key:
                priorities[gate] = limits[priority_key]

    if limits["enable"]:
        add("BEMemoryEvict", "memoryEvict")
        add("MemoryEvict", "memoryEvict", "evictEnabledPriorityThreshold")
        add("CPUEvict", "cpuEvict", "evictEnabledPriorityThreshold")
        add("MemoryAllocatableEvict", "memoryAllocatableEvict", "allocatableEvictPriorityThreshold")
        add("CPUAllocatableEvict", "cpuAllocatableEvict", "allocatableEvictPriorityThreshold")
        lower, upper = (limits.get(f"cpuEvictBESatisfaction{end}Percent", 0) for end in ("Lower", "Upper"))
        if 0 < lower <= _MOST_LOWER_SATISFACTION and lower <= upper < 100 and allows("BECPUEvict"):
            bands["BECPUEvict"] = Band(lower, upper)
        elif (lower or upper) and allows("BECPUEvict"):
            warn("BECPUEvict is off: it needs a lower satisfaction of 1 to 60, and an upper one under 100")
    return Triggers(bands=bands, highest_priority=priorities)
