"""Recent usage of the node, its pods and their containers."""

from collections import deque
from collections.abc import Callable, Hashable
from itertools import takewhile
from typing import NamedTuple

from resourcereader.model.resources import CPU

NODE = "node"
OWNERS = "owners"
"""The key for everything on the node but its borrowers. A pod's key is its UID."""

STALE_SECONDS = 2.5
MAX_SAMPLES = 120
_CPU_LEVEL_SECONDS = 2


class Usage(NamedTuple):
    at: float
    millicores: int
    memory_bytes: int

    def of(self, resource: str) -> int:
        return self.millicores if resource == CPU else self.memory_bytes


class MetricCache:
    """A short series of samples for each key. A stale sample is never given as the latest."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._series: dict[Hashable, deque[Usage]] = {}

    def add(self, key: Hashable, usage: Usage) -> None:
        if key not in self._series:
            self._series[key] = deque(maxlen=MAX_SAMPLES)
        self._series[key].append(usage)

    def drop(self, key: Hashable) -> None:
        self._series.pop(key, None)

    def latest(self, key: Hashable) -> Usage | None:
        """None if there is none, or it is stale."""
        series = self._series.get(key)
        return series[-1] if series and series[-1].at >= self._clock() - STALE_SECONDS else None

    def window(self, key: Hashable, seconds: float) -> list[Usage]:
        """The samples of the last `seconds`, newest first."""
        since = self._clock() - seconds
        return list(takewhile(lambda usage: usage.at >= since, reversed(self._series.get(key, ()))))

    def mean_millicores(self, key: Hashable, seconds: float) -> int | None:
        """None if the last `seconds` have no sample."""
        samples = self.window(key, seconds)
        return sum(usage.millicores for usage in samples) // len(samples) if samples else None

    def level(self, key: Hashable, resource: str) -> int | None:
        """Usage as the watermarks see it. CPU is a short mean, so that one dip is no recovery."""
        if (latest := self.latest(key)) is None:
            return None
        mean = self.mean_millicores(key, _CPU_LEVEL_SECONDS) if resource == CPU else None
        return latest.of(resource) if mean is None else mean
