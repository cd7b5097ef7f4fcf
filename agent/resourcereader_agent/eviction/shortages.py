"""How much an eviction must free, under each kind of rule. Amounts are millicores or bytes."""

from collections.abc import Mapping
from typing import NamedTuple

from resourcereader_agent.model.eviction_rule import Band, EvictionRule


class Shortage(NamedTuple):
    amount: int
    cause: str
    users: Mapping[str, int] | None = None
    """For a stall, which has no amount: the pods that can be its cause, by UID, with what they use."""


class BorrowedCpu(NamedTuple):
    """Millicores."""

    request: int
    limit: int
    used: int


def over_watermark(rule: EvictionRule, used: int, allocatable: int) -> Shortage:
    percent = used * 100 // max(allocatable, 1)
    cause = f"the node's {rule.resource} is at {percent}%, over the watermark of {rule.band.start}%"
    return Shortage(used - allocatable * rule.band.aim // 100, cause)


def over_threshold(rule: EvictionRule, used: int, capacity: int) -> Shortage:
    percent = used * 100 // max(capacity, 1)
    cause = f"{rule.name}: the node's {rule.resource} is at {percent}%, over {rule.band.start}%"
    return Shortage(usage_to_release(used, capacity, rule.band), cause)


def usage_to_release(used: int, capacity: int, band: Band) -> int:
    percent = used * 100 // capacity if capacity else 0
    return capacity * (percent - band.aim) // 100 if percent >= band.start else 0


def requests_to_release(requested: int, allocatable: int, band: Band) -> int:
    return requested - allocatable * band.aim // 100 if requested * 100 > allocatable * band.start else 0


def starved_to_release(cpu: BorrowedCpu, band: Band, busy_percent: int) -> int:
    """Requests to remove, if borrowers use all that they get, and that is too little of what they asked."""
    busy = cpu.limit > 0 and (cpu.limit < 1000 or cpu.used * 100 >= cpu.limit * busy_percent)
    starved = cpu.request > 0 and cpu.limit * 100 <= cpu.request * band.start
    return max(0, cpu.request * band.aim // 100 - cpu.limit) if busy and starved else 0
