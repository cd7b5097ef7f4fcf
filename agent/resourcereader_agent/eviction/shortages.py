"""How much an eviction must free."""

from typing import NamedTuple

from resourcereader_agent.config.eviction_rules import Band


class BorrowedCpu(NamedTuple):
    """Millicores."""

    request: int
    limit: int
    used: int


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
