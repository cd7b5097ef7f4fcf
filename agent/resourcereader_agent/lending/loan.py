"""How much of one resource to lend. Amounts are millicores or bytes."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

MARGIN_POINTS = 5
HISTORY = 10


@dataclass(frozen=True, slots=True, kw_only=True)
class Books:
    allocatable: int
    owners: int
    """The usage of everything but borrowers."""
    pinned: int = 0
    """What pods with CPUs of their own have requested."""
    pinned_usage: int = 0
    """Their part of `owners`."""


def idle_share(books: Books, ratio: int) -> int:
    shared_usage = max(0, books.owners - books.pinned_usage)
    return max(0, books.allocatable - books.pinned - shared_usage) * ratio // 100


def ceiling_of(allocatable: int, thresholds: Iterable[tuple[int, int]]) -> int:
    """What owners and borrowers may use together. Each threshold is a percentage of a whole."""
    return min(allocatable, *(whole * (percent - MARGIN_POINTS) // 100 for percent, whole in thresholds))


def loan(books: Books, *, ratio: int, thresholds: Iterable[tuple[int, int]]) -> int:
    """Capped so that a fully used loan reaches none of the thresholds."""
    return max(0, min(idle_share(books, ratio), ceiling_of(books.allocatable, thresholds) - books.owners))


def lasting(of_the_moment: int, ceiling: int, expected_peak: int) -> int:
    """The part of a loan that leaves room for the owners' coming peak."""
    room = ceiling - expected_peak
    return of_the_moment if room >= of_the_moment else room if room > 0 else 0


class Smoother:
    """Volcano's weighted mean for rises, in which each sample counts twice the one before. Cuts are whole."""

    def __init__(self) -> None:
        self._history: deque[int] = deque(maxlen=HISTORY)
        self.value = 0

    def add(self, sample: int) -> None:
        self._history.append(sample)
        weighted = sum(each << age for age, each in enumerate(self._history))
        self.value = weighted // (2 ** len(self._history) - 1)
        self.cut_to(sample)

    def cut_to(self, sample: int) -> None:
        """The history goes down too, so that the way back up is smoothed."""
        if sample < self.value:
            self._history.extend([sample] * HISTORY)
            self.value = sample
