"""How much was lent, and how much of that would have been taken back within the horizon."""

import heapq


class Score:
    """A loan is taken to be fully used. It breaks once that and the owners' usage reach the watermark."""

    def __init__(self, horizon: float) -> None:
        self.lent = self.broken = 0.0
        self._horizon = horizon
        self._open: list[tuple[int, float, float]] = []
        """Largest first: each loan negated, when it has lasted, and its weight."""
        self._prune_at = 0

    def lend(self, time: float, loan: int, seconds: float = 1) -> None:
        if loan <= 0:
            return
        self.lent += (weight := loan * seconds)
        heapq.heappush(self._open, (-loan, time + self._horizon, weight))
        if len(self._open) > self._prune_at:
            self._open = [each for each in self._open if each[1] >= time]
            heapq.heapify(self._open)
            self._prune_at = 2 * len(self._open) + 16

    def observe(self, time: float, room: float) -> None:
        """`room` is what the owners leave under the watermark."""
        while self._open and -self._open[0][0] >= room:
            _, lasts_until, weight = heapq.heappop(self._open)
            if time <= lasts_until:
                self.broken += weight
