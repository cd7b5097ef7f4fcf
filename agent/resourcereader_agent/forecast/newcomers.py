"""Owners that arrived after the history began. It knows nothing of them, so their requests stand in."""

from collections.abc import Collection, Mapping

_LEAST_DOUBT_SECONDS = 600


class Newcomers:
    """A request counts in full for one horizon, and fades over the next, as its usage becomes known."""

    def __init__(self, horizon: float, ages: Mapping[str, float | None]) -> None:
        self.ages = dict(ages)
        self._span = max(horizon, _LEAST_DOUBT_SECONDS)

    def advance(self, present: Collection[str], seconds: float) -> bool:
        """Whether an owner came or left."""
        before, self.ages = self.ages, {}
        for uid in present:
            age = before.get(uid, -seconds)
            self.ages[uid] = None if age is None or age >= 2 * self._span else age + seconds
        return before.keys() != self.ages.keys()

    def weights(self) -> dict[str, float]:
        return {
            uid: max(0, min(1, 2 - age / self._span)) for uid, age in self.ages.items() if age is not None
        }
