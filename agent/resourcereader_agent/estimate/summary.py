"""A replay in words and figures, for the terminal, for scripts and for the report."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from rich.console import RenderableType

from resourcereader.model.resources import CPU, MEMORY
from resourcereader.model.text import printable
from resourcereader_agent.estimate.replay import LEARNING_SECONDS, Replay, Tallies
from resourcereader_clients.commands.views.output import new_table

UNITS = {CPU: ("cores", 1000), MEMORY: ("GiB", 1 << 30)}
HOURS_A_MONTH = 730
_MOST_ROWS = 20


def moment(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def duration(seconds: float) -> str:
    unit, size = next(
        (each for each in (("d", 86_400), ("h", 3600), ("m", 60)) if seconds % each[1] == 0), ("s", 1)
    )
    return f"{seconds / size:g}{unit}"


@dataclass(frozen=True)
class Summary:
    replay: Replay
    by: str | None
    """`pool` or `node`. With None, pools if there are any."""
    prices: Mapping[str, float]
    """For an hour of a core or of a GiB."""

    @property
    def grouping(self) -> str:
        return self.by or ("pool" if any(each.pool for each in self.replay.usage.nodes) else "node")

    @property
    def headings(self) -> list[str]:
        headings = ["CORES", "OF CPU", "CPU BROKEN", "GIB", "OF MEMORY", "MEMORY BROKEN"]
        shown = [each for each in headings if not (self.replay.is_one_moment and "BROKEN" in each)]
        return shown + ["WORTH A MONTH"] * bool(self.prices)

    @property
    def notes(self) -> list[str]:
        replay, nodes = self.replay, self.replay.usage.nodes
        notes = list(replay.usage.notes)
        if unscored := sum(not each[CPU].allocatable for each in replay.by_node.values()):
            notes.append(
                f"The history of {unscored:,} of the nodes is too short to judge their loans. "
                f"It must be longer than {replay.learning / 86_400:.1f} days of learning and the horizon."
            )
        if not replay.is_one_moment and replay.horizon < max(node.step for node in nodes):
            notes.append("Some samples are further apart than the horizon, so they show no broken loan.")
        if odd := next((node.name for node in nodes if node.has_odd_units), None):
            notes.append(
                f"Check the units: {odd} uses over twice its allocatable, or has under 1 MiB of memory."
            )
        return notes

    def groups(self) -> dict[str, Tallies]:
        """Those that lend the most CPU come first."""
        members = defaultdict(list)
        for node in self.replay.usage.nodes:
            members[node.name if self.grouping == "node" else node.pool or "(none)"].append(node.name)
        totals = {name: self.replay.total(nodes) for name, nodes in members.items()}
        return dict(sorted(totals.items(), key=lambda each: -each[1][CPU].mean_loan))

    def horizons(self) -> dict[str, Tallies]:
        replay = self.replay
        scored = {
            each: tallies
            for each, tallies in sorted((replay.others | {replay.horizon: dict(replay.total())}).items())
            if tallies[CPU].allocatable
        }
        return {
            duration(each) if each else f"none, judged over {duration(replay.horizon)}": tallies
            for each, tallies in scored.items()
        }

    def worth(self, tallies: Tallies) -> float:
        return sum(
            price * HOURS_A_MONTH * tallies[name].mean_loan / UNITS[name][1]
            for name, price in self.prices.items()
        )

    def cells(self, tallies: Tallies) -> list[str]:
        cells = []
        for name, tally in tallies.items():
            shares = (
                [f"{tally.lent_share:.0%}", f"{tally.broken_share:.1%}"] if tally.allocatable else ["-", "-"]
            )
            cells += [
                f"{tally.mean_loan / UNITS[name][1]:,.1f}",
                *shares[: 1 if self.replay.is_one_moment else 2],
            ]
        return cells + ([f"{self.worth(tallies):,.0f}"] if self.prices else [])

    def sentences(self) -> list[str]:
        replay, total = self.replay, self.replay.total()
        (start, end), usage = replay.usage.span, replay.usage
        cores, gib = (f"{total[name].mean_loan / size:,.1f}" for name, (_, size) in UNITS.items())
        nodes = f"{len(usage.nodes):,} node{'s' * (len(usage.nodes) > 1)}"
        if replay.is_one_moment:
            return [
                f"At {moment(start)}, {nodes} could lend {cores} cores and {gib} GiB.",
                f"From {usage.source}.",
                *self.notes,
            ]
        breaking = (
            f"Within that time, {total[CPU].broken_share:.1%} of the CPU and "
            f"{total[MEMORY].broken_share:.1%} of the memory would have been taken back."
        )
        is_short, horizon = end - start < LEARNING_SECONDS, duration(replay.horizon)
        return [
            f"{nodes} could lend {cores} cores and {gib} GiB on average, with a horizon of {horizon}.",
            *([breaking] if total[CPU].allocatable else []),
            f"From {usage.source}, {moment(start)} to {moment(end)}.",
            *self.notes,
            *(["That is under a week, so a weekly peak may be missing."] if is_short else []),
        ]

    def data(self) -> dict[str, object]:
        def figures(tallies: Tallies) -> dict[str, object]:
            shares = {
                name: {
                    "lent": tally.lent_share if tally.allocatable else None,
                    "broken": tally.broken_share
                    if tally.allocatable and not self.replay.is_one_moment
                    else None,
                    "meanLoan": tally.mean_loan / (1000 if name == CPU else 1),
                }
                for name, tally in tallies.items()
            }
            return {**shares, **({"worthAMonth": self.worth(tallies)} if self.prices else {})}

        replay = self.replay
        start, end = map(moment, replay.usage.span)
        groups = [{"name": name, **figures(each)} for name, each in self.groups().items()]
        about = {
            "horizonSeconds": replay.horizon,
            "from": start,
            "to": end,
            "notes": self.notes,
        }
        return {**figures(replay.total()), **about, f"{self.grouping}s": groups}

    def parts(self) -> Iterator[RenderableType]:
        yield from map(printable, self.sentences())
        groups = list(self.groups().items())
        shown = groups if self.by else groups[:_MOST_ROWS]
        tables = [(self.grouping.upper(), shown)] + (
            [] if self.replay.is_one_moment else [("HORIZON", list(self.horizons().items()))]
        )
        for title, rows in tables:
            table = new_table(title, *self.headings, figures=len(self.headings))
            for name, tallies in rows:
                table.add_row(printable(name), *self.cells(tallies))
            yield from ("", table)
            if rows is shown and len(shown) < len(groups):
                yield f"and {len(groups) - len(shown):,} more; --by {self.grouping} shows all."
