"""Which eviction rules are in force, and the watermarks that go with them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.apis.nodeslo.spec import Threshold
from resourcereader.model.errors import Warn
from resourcereader.model.resources import BATCH_CPU, CPU, MEMORY
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.model.eviction_rule import Band, EvictionRule, Measure
from resourcereader_agent.model.pressure import Watermarks
from resourcereader_agent.model.stalling import IO

# A rule aims below its trigger, so that one spike causes one round.
_AIM_BELOW_POINTS = 2
_MOST_LOWER_SATISFACTION = 60
_DEFAULT_BUSY_PERCENT = 90


class Pace(NamedTuple):
    interval_seconds: float
    cool_seconds: float


@dataclass(frozen=True, kw_only=True)
class Evictions:
    rules: tuple[EvictionRule, ...]
    """In the order in which they act. What one has freed counts for the next."""
    paces: Mapping[str, Pace]
    """By resource. The watermarks have none, since they act on every tick."""
    cpu_window_seconds: float
    busy_percent: int
    """Borrowers starve only if they use this much of what they get."""
    starves_by_allocatable: bool
    """Whether what they get is the node's batch CPU, and not their cgroup's limit."""


def evictions_of(
    watermarks: Mapping[str, Watermarks],
    limits: Threshold,
    options: QosOptions,
    warn: Warn,
    *,
    opted_in: bool,
    stall_limit: float = 0,
) -> tuple[Evictions, dict[str, Watermarks]]:
    """And the watermarks in force: the NodeSLO's memory threshold for borrowers replaces the memory one."""
    paces = {
        CPU: Pace(options.cpu_evict_interval_seconds, options.cpu_evict_cool_time_seconds),
        MEMORY: Pace(options.memory_evict_interval_seconds, options.memory_evict_cool_time_seconds),
    }

    def is_on(gate: str, resource: str) -> bool:
        return limits.enable and options.allows(gate) and paces[resource].interval_seconds > 0

    marks, rules = dict(watermarks), list(_starvation(limits, warn) if is_on("BECPUEvict", CPU) else ())
    memory = _band(limits.memory_evict_threshold_percent, limits.memory_evict_lower_percent)
    if replaces := is_on("BEMemoryEvict", MEMORY):
        marks[MEMORY] = Watermarks(memory.aim, memory.start, of_capacity=True)
        rules.append(_usage_rule("BEMemoryEvict", MEMORY, memory, None, after_withdrawal=opted_in))
    by_priority = _by_priority(limits, memory, after_withdrawal=opted_in and replaces)
    rules += [rule for rule in by_priority if is_on(rule.name, rule.resource)]
    rules += [
        EvictionRule(name="watermark", resource=name, measure=Measure.WATERMARK, band=_band(mark.high, None))
        for name, mark in marks.items()
        if opted_in and not mark.of_capacity
    ]
    rules += [
        EvictionRule(name="stall", resource=name, measure=Measure.STALL, band=_band(round(stall_limit), None))
        for name in (MEMORY, IO, CPU)
        if stall_limit
    ]
    busy = limits.cpu_evict_be_usage_threshold_percent
    return Evictions(
        rules=tuple(rules),
        paces=paces,
        cpu_window_seconds=max(limits.cpu_evict_time_window_seconds or 0, paces[CPU].interval_seconds),
        busy_percent=_DEFAULT_BUSY_PERCENT if busy is None else busy,
        starves_by_allocatable=limits.cpu_evict_policy == "evictByAllocatable",
    ), marks


def _starvation(limits: Threshold, warn: Warn) -> Iterator[EvictionRule]:
    lower = limits.cpu_evict_be_satisfaction_lower_percent or 0
    upper = limits.cpu_evict_be_satisfaction_upper_percent or 0
    if 0 < lower <= _MOST_LOWER_SATISFACTION and lower <= upper < 100:
        yield EvictionRule(
            name="BECPUEvict",
            resource=CPU,
            measure=Measure.STARVATION,
            band=Band(lower, upper),
            requested=BATCH_CPU,
            # The cgroup's limit binds only the best-effort group.
            only_best_effort=limits.cpu_evict_policy != "evictByAllocatable",
            # What is lent beyond the suppression threshold starves, and is evicted for that.
            loan_ceiling=limits.cpu_suppress_threshold_percent,
        )
    elif lower or upper:
        warn("BECPUEvict is off: it needs a lower satisfaction of 1 to 60, and an upper one under 100")


def _by_priority(limits: Threshold, memory: Band, *, after_withdrawal: bool) -> Iterator[EvictionRule]:
    of_cpu = limits.cpu_allocatable_evict_threshold_percent, limits.cpu_allocatable_evict_lower_percent
    of_memory = (
        limits.memory_allocatable_evict_threshold_percent,
        limits.memory_allocatable_evict_lower_percent,
    )
    for gate, resource, (start, aim) in (("CPU", CPU, of_cpu), ("Memory", MEMORY, of_memory)):
        if start is not None and limits.allocatable_evict_priority_threshold is not None:
            for kind in ("batch", "mid"):
                yield EvictionRule(
                    name=f"{gate}AllocatableEvict",
                    resource=resource,
                    measure=Measure.REQUESTS,
                    band=_band(start, aim),
                    requested=f"kubernetes.io/{kind}-{resource}",
                    up_to_priority=limits.allocatable_evict_priority_threshold,
                )
    if (highest := limits.evict_enabled_priority_threshold) is not None:
        yield _usage_rule("MemoryEvict", MEMORY, memory, highest, after_withdrawal=after_withdrawal)
        if (start := limits.cpu_evict_threshold_percent) is not None:
            yield _usage_rule("CPUEvict", CPU, _band(start, limits.cpu_evict_lower_percent), highest)


def _usage_rule(
    name: str, resource: str, band: Band, up_to_priority: int | None, *, after_withdrawal: bool = False
) -> EvictionRule:
    return EvictionRule(
        name=name,
        resource=resource,
        measure=Measure.USAGE,
        band=band,
        up_to_priority=up_to_priority,
        after_withdrawal=after_withdrawal,
        loan_ceiling=band.start,
    )


def _band(start: int, aim: int | None) -> Band:
    return Band(start, start - _AIM_BELOW_POINTS if aim is None else aim)
