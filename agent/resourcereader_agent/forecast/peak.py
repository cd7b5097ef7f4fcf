"""The owners' highest usage within a horizon: a weighted mean of several peaks of the past.

One peak alone is either forgotten too soon or feared for too long. In a mean, a peak counts fully while it is
fresh or keeps coming back at this time, and less and less otherwise.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.forecast.history import DAY, KEPT, SLOT_SECONDS, UNKNOWN, WEEK, History


class _Recent(NamedTuple):
    """The peak of the last so many horizons in which the node was watched."""

    horizons: int

    def peak(self, past: Sequence[int], hours: int) -> int:
        return max(islice(filter(UNKNOWN.__ne__, past), self.horizons * hours))


class _SameTime(NamedTuple):
    """The peak of the coming hours, on earlier days or in earlier weeks."""

    period: int
    within: int

    def peak(self, past: Sequence[int], hours: int) -> int:
        period, end = self.period, self.within + 1
        if hours >= period:
            return max(past[:end])
        peaks = [UNKNOWN]
        for age in range(period - hours, period + 1):
            peaks += past[age:end:period]
        return max(peaks)


# CPU follows the day and the week. Memory drifts, so more of its past counts at any time of day.
_WEIGHTS: Mapping[str, Sequence[tuple[int, _Recent | _SameTime]]] = {
    CPU: ((3, _Recent(12)), (1, _SameTime(DAY, WEEK)), (1, _SameTime(DAY, KEPT)), (2, _SameTime(WEEK, KEPT))),
    MEMORY: (
        (2, _Recent(12)),
        (2, _Recent(28)),
        (1, _Recent(112)),
        (2, _SameTime(DAY, WEEK)),
        (1, _SameTime(DAY, KEPT)),
    ),
}


class Forecast:
    """It is never below the peak of this hour and the last. With no more history, it is that peak."""

    def __init__(self, resource: str, horizon: float, history: History) -> None:
        self.history = history
        self._hours = math.ceil(horizon / SLOT_SECONDS)
        self._rules = _WEIGHTS[resource]
        self._peaks: list[tuple[int, int]] = []
        self._whole = self._lately = self._expected = 0

    def add(self, time: float, usage: int) -> int:
        """Takes a sample, and gives the forecast from it and the earlier ones."""
        if self.history.add(time, usage) or not self._peaks:
            past = self.history.peaks[::-1]
            peaks = ((weight, rule.peak(past, self._hours)) for weight, rule in self._rules)
            # In a young history, a week that was not seen must not pass for a quiet one.
            self._peaks = [(weight, peak) for weight, peak in peaks if peak != UNKNOWN]
            self._whole = sum(weight for weight, _ in self._peaks)
            self._lately = max(past[0], next((each for each in past[1:] if each != UNKNOWN), 0))
        elif usage > self._lately:
            self._lately = usage
        else:
            return self._expected
        self._expected = sum(weight * max(peak, self._lately) for weight, peak in self._peaks) // self._whole
        return self._expected
