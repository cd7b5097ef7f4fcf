"""An explanation as data, and as tables with bars."""

import sys
from collections.abc import Container, Iterator, Sequence
from fractions import Fraction
from itertools import accumulate, pairwise

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from resourcereader.advice.explanation import Explanation, Line, NodeDetail, PoolExplanation
from resourcereader.model.offers import pool_label
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import CPU, MEMORY, PODS
from resourcereader.model.text import printable
from resourcereader.policy.steps import POLICY_STEPS, WORDING, Step
from resourcereader_clients.commands.views.output import (
    Unit,
    by_resource,
    new_table,
    quantity_texts,
    readable,
)

_BAR_WIDTH = 40
_TIB = 1 << 40
_MEANINGS = ("offered", "kept by policy", "held", "unusable")
_COLOURS = ("green", "yellow", "blue", "red")


def _segments() -> list[tuple[str, str, str]]:
    glyphs = "█▓▒░" if sys.stdout.encoding.lower().startswith("utf") else "#+=."
    return list(zip(_MEANINGS, glyphs, _COLOURS, strict=True))


def explanation_data(explanation: Explanation) -> dict[str, object]:
    return {"pools": [_pool_data(pool) for pool in explanation.pools], "unknown": list(explanation.unknown)}


def _pool_data(pool: PoolExplanation) -> dict[str, object]:
    resources = {
        name: {
            "lines": [
                {"step": line.step, "subject": line.subject, "amount": str(line.amount)} for line in lines
            ],
            "offer": str(pool.offer[name]),
            **({"overuse": str(pool.overuse[name])} if name in pool.overuse else {}),
        }
        for name, lines in by_resource(pool.lines)
    }
    nodes = [
        {
            "name": node.name,
            "unusable": node.unusable,
            "allocatable": quantity_texts(node.allocatable),
            "held": quantity_texts(node.held),
            "free": quantity_texts(node.free),
        }
        for node in pool.nodes
    ]
    capacity = {"capacity": "idle"} if pool.is_idle else {}
    return {"name": pool.name, "prefix": pool.prefix, **capacity, "resources": resources, "nodes": nodes}


def explanation_parts(explanation: Explanation, *, bars: bool) -> Iterator[RenderableType]:
    for pool in explanation.pools:
        title = f"Pool {printable(pool_label(pool.name, pool.prefix))}{', of idle capacity' * pool.is_idle}"
        yield Text(title, style="bold underline")
        for resource, lines in by_resource(pool.lines):
            yield ""
            yield Text.assemble((printable(resource), "bold"), *(("  ", _bar(lines)) if bars else ()))
            yield _lines_table(resource, lines)
            if over := pool.overuse.get(resource):
                yield Text(
                    f"  Overuse: the peer holds {readable(resource, over)} beyond its entitlement.",
                    style="red",
                )
        if pool.nodes:
            yield from ("", _nodes_table(pool.nodes))
        yield ""
    for unknown in explanation.unknown:
        yield f"Left out: {printable(unknown)}"
    if bars:
        yield Text("  ").join(
            Text.assemble((glyph, colour), f" {name}") for name, glyph, colour in _segments()
        )


def _lines_table(resource: str, lines: Sequence[Line]) -> Table:
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    table.add_column(min_width=34, overflow="fold")
    table.add_column(min_width=14, justify="right")
    *steps, offer = worded_lines(resource, lines)
    for row in steps:
        table.add_row(*row)
    table.add_row(*offer, style="bold")
    return table


def worded_lines(resource: str, lines: Sequence[Line]) -> Iterator[tuple[str, str]]:
    """And then the offer. Each is the difference of two running totals as shown, so the digits add up."""
    totals = [Fraction(0), *accumulate(line.amount.value for line in lines)]
    # In hundredths of a TiB, most steps would not show.
    unit = Unit.fitting(resource, max(totals) if max(totals) < _TIB else max(totals) / 64)
    for position, (line, (before, after)) in enumerate(
        zip(lines, pairwise(map(unit.ticks, totals)), strict=True)
    ):
        amount = ("+" if position and after > before else "") + unit.show(after - before)
        wording = WORDING.get(line.step, line.step).replace("{}", printable(line.subject))
        yield wording, f"< {unit.show(1)}" if after == before and line.amount.nanos else amount
    yield "offer", unit.show(unit.ticks(totals[-1]))


def _bar(lines: Sequence[Line]) -> Text:
    def total(steps: Container[str]) -> int:
        return sum(line.amount.nanos for line in lines if line.step in steps)

    offered = sum(line.amount.nanos for line in lines)
    available = offered - total(POLICY_STEPS)
    # A peer's own pods may be on unusable nodes, or hold more than there is.
    usable = max(available, lines[0].amount.nanos + total({Step.UNUSABLE}))
    whole = max(usable, lines[0].amount.nanos)
    edges = [0, *(_BAR_WIDTH * edge // whole if whole else 0 for edge in (offered, available, usable, whole))]
    return Text.assemble(
        *(
            (glyph * (end - start), colour)
            for (_, glyph, colour), (start, end) in zip(_segments(), pairwise(edges), strict=True)
        )
    )


def _nodes_table(nodes: Sequence[NodeDetail]) -> Table:
    table = new_table("NODE", "STATE", "FREE CPU", "FREE MEMORY", "FREE SLOTS", "OTHER FREE", figures=4)
    for node in nodes:
        main = [readable(name, node.free.get(name, Quantity(0))) for name in (CPU, MEMORY, PODS)]
        others = [
            f"{printable(name)} {readable(name, free)}"
            for name, free in by_resource(node.free)
            if name not in (CPU, MEMORY, PODS) and free.nanos
        ]
        table.add_row(printable(node.name), printable(node.unusable or "usable"), *main, ", ".join(others))
    return table
