"""Memory protection and throttling. In bytes; 0 and None are the kernel's own defaults."""

from typing import NamedTuple

from resourcereader_agent.executor.formats import PAGE_BYTES


class MemoryBounds(NamedTuple):
    least: int
    """memory.min"""
    low: int
    high: int | None


def koordinator_bounds(
    request: int,
    limit: int,
    *,
    min_percent: int,
    low_percent: int,
    throttling_percent: int,
    page: int = PAGE_BYTES,
) -> MemoryBounds:
    least, low = request * min_percent // 100, request * low_percent // 100
    high = (
        (request + (limit - request) * throttling_percent // 100) // page * page if throttling_percent else 0
    )
    return MemoryBounds(least, low and max(low, least), max(high, least) if high > 0 else None)


def volcano_bounds(
    request: int, limit: int | None, *, min_percent: int, low_percent: int, high_percent: int
) -> MemoryBounds:
    """A `high_percent` of 0 is taken as unset, since a memory.high of 0 would stall the container."""
    high = limit * high_percent // 100 if limit and 0 < high_percent < 100 else None
    return MemoryBounds(request * min_percent // 100, request * low_percent // 100, high)
