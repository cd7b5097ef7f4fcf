"""Replays usage through the agent's own rule, and scores the loans."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from resourcereader_agent.config.settings import RESOURCES
from resourcereader_agent.estimate.samples import Progress, Series, Usage
from resourcereader_agent.forecast.history import History
from resourcereader_agent.forecast.peak import Forecast
from resourcereader_agent.forecast.score import Score
from resourcereader_agent.lending.loan import Books, ceiling_of, lasting, loan

_DAY = 86_400
LEARNING_SECONDS = 7 * _DAY
_SHORT_SPAN_SECONDS = 9 * _DAY
_MOST_MOMENTS = 400


@dataclass(frozen=True, kw_only=True)
class Rule:
    oversubscription_ratio: int
    watermarks: Mapping[str, int]


@dataclass(slots=True)
class Tally:
    """Of one resource, over the samples that are scored."""

    allocatable: float = 0
    lent: float = 0
    broken: float = 0
    mean_loan: float = 0
    """In millicores or bytes, scored or not. A node that was there for half the time counts half."""

    @property
    def lent_share(self) -> float:
        return self.lent / self.allocatable if self.allocatable else 0

    @property
    def broken_share(self) -> float:
        return self.broken / self.lent if self.lent else 0

    @classmethod
    def total(cls, parts: Iterable["Tally"]) -> "Tally":
        return cls(
            *map(
                sum,
                zip(
                    *((each.allocatable, each.lent, each.broken, each.mean_loan) for each in parts),
                    strict=True,
                ),
            )
        )


Tallies = Mapping[str, Tally]
"""By resource."""


@dataclass
class Replay:
    usage: Usage
    horizon: float
    by_node: dict[str, Tallies] = field(default_factory=dict)
    """With that horizon."""
    others: dict[float, dict[str, Tally]] = field(default_factory=dict)
    """The totals with other horizons, each judged by its own. 0 is no forecast, judged by `horizon`."""
    timeline: dict[str, dict[int, list[float]]] = field(
        default_factory=lambda: {name: {} for name in RESOURCES}
    )
    """For plots: allocatable, used and lent, by resource and by the start of a stretch of time."""

    @property
    def is_one_moment(self) -> bool:
        start, end = self.usage.span
        return start == end

    @property
    def learning(self) -> float:
        start, end = self.usage.span
        return LEARNING_SECONDS if end - start >= _SHORT_SPAN_SECONDS else (end - start) / 4

    def total(self, nodes: Iterable[str] | None = None) -> Tallies:
        chosen = [self.by_node[name] for name in (self.by_node if nodes is None else nodes)]
        return {resource: Tally.total(each[resource] for each in chosen) for resource in RESOURCES}


OnLoans = Callable[[Series, Mapping[str, Sequence[int]]], None]


def replay(
    usage: Usage, rule: Rule, horizon: float, others: Sequence[float], on_loans: OnLoans, progress: Progress
) -> Replay:
    result, (start, end) = Replay(usage, horizon), usage.span
    for done, node in enumerate(usage.nodes):
        loans, tallies = {}, {}
        for resource in RESOURCES:
            track = _Track(node, resource, rule, result.learning, (start, end))
            loans[resource] = track.loans(horizon)
            tallies[resource] = track.tally(loans[resource], horizon)
            track.draw(loans[resource], result.timeline[resource])
            for other in others:
                totals = result.others.setdefault(other, {})
                tally = track.tally(track.loans(other), other or horizon)
                totals[resource] = Tally.total([totals.get(resource, Tally()), tally])
        result.by_node[node.name] = tallies
        on_loans(node, loans)
        progress((done + 1) / len(usage.nodes))
    return result


class _Track:
    """One resource of one node."""

    def __init__(
        self, node: Series, resource: str, rule: Rule, learning: float, span: tuple[int, int]
    ) -> None:
        self._resource, self._learning, self._span = resource, learning, span
        self._times, (self._sizes, self._used) = list(node.times), map(list, node.of(resource))
        self._step = node.step
        ratio, mark = rule.oversubscription_ratio, rule.watermarks[resource]
        self._levels = [size * mark // 100 for size in self._sizes]
        ceilings = {size: ceiling_of(size, ((mark, size),)) for size in set(self._sizes)}
        self._ceilings = list(map(ceilings.__getitem__, self._sizes))

        @cache
        def loan_at(size: int, used: int) -> int:
            return loan(Books(allocatable=size, owners=used), ratio=ratio, thresholds=((mark, size),))

        self._of_the_moment = list(map(loan_at, self._sizes, self._used))

    def loans(self, horizon: float) -> Sequence[int]:
        if not horizon or self._span[0] == self._span[1]:
            return self._of_the_moment
        expected = map(Forecast(self._resource, horizon, History()).add, self._times, self._used)
        return list(map(lasting, self._of_the_moment, self._ceilings, expected))

    def tally(self, loans: Sequence[int], horizon: float) -> Tally:
        """The time in which the node learns is not scored, nor is its last horizon, whose end is unknown."""
        (start, end), times = self._span, self._times
        if start == end:
            return Tally(self._sizes[0], loans[0], 0, loans[0])
        first, last = times[0] + self._learning, times[-1] - horizon
        score, allocatable = Score(horizon), 0
        for time, size, level, used, lent in zip(
            times, self._sizes, self._levels, self._used, loans, strict=True
        ):
            score.observe(time, level - used)
            if first <= time <= last:
                score.lend(time, lent)
                allocatable += size
        # A node that joins later lends at once, so its own time of learning counts here.
        since = bisect_left(times, start + self._learning)
        seconds = max(end - start - self._learning + self._step, (len(times) - since) * self._step)
        return Tally(allocatable, score.lent, score.broken, sum(loans[since:]) * self._step / seconds)

    def draw(self, loans: Sequence[int], timeline: dict[int, list[float]]) -> None:
        (start, end), times = self._span, self._times
        length = max(3600, (end - start) // _MOST_MOMENTS)
        edges = range(times[0] - (times[0] - start) % length, times[-1] + length + 1, length)
        for edge, (low, high) in zip(
            edges, pairwise(bisect_left(times, each) for each in edges), strict=False
        ):
            if high > low:
                sums = timeline.setdefault(edge, [0, 0, 0])
                for place, column in enumerate((self._sizes, self._used, loans)):
                    sums[place] += sum(column[low:high]) / (high - low)
