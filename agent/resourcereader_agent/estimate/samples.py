"""Past usage, packed so that a month of many nodes stays small."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from operator import lt, sub
from statistics import median_low

from resourcereader.model.resources import CPU, MEMORY

Progress = Callable[[float], None]
"""Told the part that is done, from 0 to 1."""
MAX_SAMPLES = 50_000_000


@dataclass(slots=True)
class Series:
    """One node. Each sample is five numbers: its time, then allocatable and used of CPU and of memory."""

    name: str
    pool: str = ""
    numbers: "array[int]" = field(default_factory=lambda: array("q"))

    @property
    def times(self) -> Sequence[int]:
        return self.numbers[0::5]

    @property
    def step(self) -> int:
        """The usual time between two samples."""
        times = self.numbers[: 5 * 1000 : 5]
        return median_low(map(sub, times[1:], times)) if times[1:] else 1

    @property
    def has_odd_units(self) -> bool:
        _, cores, cores_used, size, size_used = self.numbers[:5]
        return cores_used > 2 * cores > 0 or size_used > 2 * size > 0 or 0 < size < 1 << 20

    def of(self, resource: str) -> tuple[Sequence[int], Sequence[int]]:
        """Allocatable and used, in millicores or bytes."""
        start = {CPU: 1, MEMORY: 3}[resource]
        return self.numbers[start::5], self.numbers[start + 1 :: 5]

    def sort(self) -> Iterator[tuple[int, int]]:
        """Drops a sample that is there twice. Yields the old places of two that disagree about one time."""
        times = self.times
        if all(map(lt, times, islice(times, 1, None))):
            return
        old, self.numbers, kept = self.numbers, array("q"), -1
        for place in sorted(range(len(times)), key=times.__getitem__):
            sample = old[5 * place : 5 * place + 5]
            if kept < 0 or times[place] != times[kept]:
                self.numbers += sample
                kept = place
            elif sample != self.numbers[-5:]:
                yield kept, place


@dataclass(frozen=True)
class Usage:
    nodes: Sequence[Series]
    """By name. Each has a sample."""
    source: str
    notes: Sequence[str] = ()

    @property
    def span(self) -> tuple[int, int]:
        return min(each.numbers[0] for each in self.nodes), max(each.numbers[-5] for each in self.nodes)
