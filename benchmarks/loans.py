"""How much is lent and how much breaks on real traces, and what `estimate` costs.

`TRACES` names a folder of files in the form that `estimate --usage` reads. Without it, nothing is measured.
"""

import gzip
import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.plots import plot_loans
from benchmarks.report import Figure, cost_of, note
from lab.server import COMMAND
from resourcereader_agent.estimate.replay import Rule, replay
from resourcereader_agent.estimate.usage_csv import read_usage

HOUR = 3600
RULE = Rule(oversubscription_ratio=60, watermarks={"cpu": 80, "memory": 60})
LEAST_LENT = {"bitbrains": {"cpu": 0.40, "memory": 0.29}, "google": {"cpu": 0.45, "memory": 0.33}}
MOST_BROKEN = 0.01


def run(folder: Path) -> Iterator[Figure]:
    if not (paths := sorted(Path(os.environ["TRACES"]).glob("*.csv*")) if "TRACES" in os.environ else []):
        note("set TRACES to a folder of usage files")
        return
    points: dict[str, dict[str, dict[str, tuple[float, float]]]] = {"cpu": {}, "memory": {}}
    for path in paths:
        name = path.name.partition(".")[0]
        result = replay(read_usage(str(path), _quiet), RULE, 6 * HOUR, (0, HOUR, 24 * HOUR), _quiet, _quiet)
        rules = {
            "none": result.others[0],
            "1h": result.others[HOUR],
            "6h": result.total(),
            "1d": result.others[24 * HOUR],
        }
        for resource, of_resource in points.items():
            scores = of_resource[name] = {
                rule: (each[resource].lent_share, each[resource].broken_share) for rule, each in rules.items()
            }
            least = LEAST_LENT.get(name.partition("-")[0], {}).get(resource, 0)
            measured = "; ".join(
                f"{rule} {lent:.1%}, {broken:.2%}" for rule, (lent, broken) in scores.items()
            )
            is_met = scores["6h"][0] >= least and scores["6h"][1] <= MOST_BROKEN
            yield Figure(
                f"{name}, {resource}: lent, broken", f"{measured}  ", f"{least:.0%}, 1% at 6h", is_met
            )
    plot_loans(points)
    yield from _costs(paths[0], folder)


def _quiet(*_: object) -> None:
    """Nobody watches the progress."""


def _costs(path: Path, folder: Path) -> Iterator[Figure]:
    seconds, mib = cost_of(*COMMAND, "estimate", "--usage", path)
    yield Figure(
        f"estimate on {path.name}",
        f"{seconds:.1f} CPU s, {mib:.0f} MiB",
        "30 s, 300 MiB",
        seconds <= 30 and mib <= 300,
    )
    header, *rows = (
        gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    ).splitlines(keepends=True)
    with (larger := folder / "larger.csv").open("wb") as file:
        file.write(header)
        for copy in range(10):
            file.writelines(row.replace(b",", b",%d-" % copy, 1) for row in rows)
    more_seconds, more_mib = cost_of(*COMMAND, "estimate", "--usage", larger)
    measured = (
        f"{more_seconds:.0f} CPU s, {more_mib:.0f} MiB: {more_seconds / seconds:.1f}x, {more_mib / mib:.1f}x"
    )
    yield Figure(
        "  on ten times the nodes", measured, "11x", more_seconds <= 11 * seconds and more_mib <= 11 * mib
    )
