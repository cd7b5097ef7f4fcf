"""How long things take. Parts only count, so a command that exports no metrics never loads Prometheus."""

import time
from bisect import bisect_left
from collections import defaultdict
from typing import ClassVar

BUCKET_SECONDS = (0.001, 0.005, 0.02, 0.1, 0.5, 2, 10)


class Latencies:
    """A histogram with one label. The manager exports each one that the process has made."""

    made: ClassVar[list["Latencies"]] = []

    def __init__(self, name: str, description: str, label: str) -> None:
        self.name, self.description, self.label = name, description, label
        self.counts: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKET_SECONDS) + 1))
        self.seconds: defaultdict[str, float] = defaultdict(float)
        self.made.append(self)

    def note(self, value: str, started: float) -> None:
        """`started` is from `time.perf_counter`."""
        seconds = time.perf_counter() - started
        self.counts[value][bisect_left(BUCKET_SECONDS, seconds)] += 1
        self.seconds[value] += seconds
