"""The geometry of the pictures, in percent of their width or height."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

from resourcereader.advice.explanation import Line
from resourcereader.advice.history import RecordedChange
from resourcereader.model.quantity import Quantity
from resourcereader.policy.steps import POLICY_STEPS, Step
from resourcereader_clients.commands.views.explanation import worded_lines

_THINNEST = 0.4


class Span(NamedTuple):
    label: str
    amount: str
    kind: str
    x: float
    width: float


def stacked(whole: int, parts: Sequence[tuple[str, str, str, int]]) -> list[Span]:
    """Each part is a label, an amount in words, a kind and units."""
    edges = [0, *accumulate(max(0, units) for *_, units in parts)]
    scale = 100 / max(whole, edges[-1], 1)
    return [
        Span(label, amount, kind, round(start * scale, 2), round((end - start) * scale, 2))
        for (label, amount, kind, _), (start, end) in zip(parts, pairwise(edges), strict=True)
    ]


def waterfall(resource: str, lines: Sequence[Line]) -> Iterator[Span]:
    """Each step floats between the totals before and after it, and the offer stands on the left edge."""
    totals = [0, *accumulate(line.amount.nanos for line in lines)]
    scale = 100 / max(*totals, 1)
    kinds = ["whole", *map(_kind_of, lines[1:]), "offer"]
    ranges = [*pairwise(totals), (0, totals[-1])]
    for (label, amount), kind, ends in zip(worded_lines(resource, lines), kinds, ranges, strict=True):
        low, high = (max(0, each) * scale for each in sorted(ends))
        width = max(high - low, _THINNEST)
        yield Span(label, amount, kind, round(min(low, 100 - width), 2), round(width, 2))


def _kind_of(line: Line) -> str:
    if line.amount.nanos > 0:
        return "added"
    return "policy" if line.step in POLICY_STEPS else "unusable" if line.step == Step.UNUSABLE else "owners"


class Trace(NamedTuple):
    path: str
    top: Quantity
    start: float


def trace(changes: Sequence[RecordedChange], start: float, end: float) -> Trace:
    """One resource's offer as steps, for a box of 100 by 100."""
    top = max(amount for each in changes for amount in (each.old, each.new))

    def y(amount: Quantity) -> str:
        return f"{100 - 96 * amount.nanos / (top.nanos or 1):.1f}"

    steps = (
        f"H{100 * (each.time - start) / max(end - start, 1):.2f}V{y(each.old)}V{y(each.new)}"
        for each in changes
    )
    return Trace(f"M0,{y(changes[0].old)}{''.join(steps)}H100", top, start)
