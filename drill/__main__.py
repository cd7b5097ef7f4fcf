"""`python -m drill`: one fault after another, a line for each, and a summary."""

import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from random import Random

import click

from drill.churn import Churn
from drill.expecting import NoEffectError
from drill.faults import FAULTS, FIRST_ROUND_ONLY
from drill.invariants import Invariants
from drill.recovery import NotRecoveredError, Recovery
from drill.stage import Stage
from lab.cgroups import NoCgroupsError

# The pods' processes end themselves after half an hour.
_MOST_SECONDS = 1500
_CHURN_SECONDS = 2.5


def schedule(names: Sequence[str], random: Random, until: float) -> Iterator[str]:
    """Shuffled rounds. The first is finished whatever the time."""
    yield from random.sample(names, len(names))
    again = [name for name in names if name not in FIRST_ROUND_ONLY]
    while again:
        for name in random.sample(again, len(again)):
            if time.monotonic() >= until:
                return
            yield name


def run(folder: Path, names: Sequence[str], *, seed: int, seconds: int) -> list[str]:
    """Returns the violations. It stops at the first fault that shows one."""
    with ExitStack() as running:
        stage = Stage(folder, running)
        invariants = running.enter_context(Invariants(stage))
        recovery = Recovery(stage)
        churn = running.enter_context(Churn(stage.api, stage.lender, Random(f"churn {seed}")))
        name, started, random = "start", time.monotonic(), Random(f"faults {seed}")
        times: list[tuple[float, float, str]] = []
        try:
            with churn.paused():
                recovery.wait(started)
            invariants.inspect()
            for name in schedule(names, Random(f"order {seed}"), started + seconds):
                time.sleep(_CHURN_SECONDS)
                began = time.monotonic() - started
                with FAULTS[name](stage, random):
                    since = time.monotonic()
                    with churn.paused():
                        offers, everything = recovery.wait(since)
                times.append((offers, everything, name))
                click.echo(
                    f"{began:4.0f} s  {name:20} offers {offers:4.1f} s, everything {everything:4.1f} s"
                )
                invariants.inspect()
                if invariants.violations:
                    break
        except (NotRecoveredError, NoEffectError) as error:
            invariants.note(name, "recovery", str(error))
            invariants.inspect()
        if churn.changes < len(times):
            invariants.note("churn", "idle", f"made only {churn.changes} changes in {len(times)} faults")
        _summarize(times, invariants, evicted=stage.lender.evicted, changes=churn.changes)
    return list(invariants.violations.values())


def _summarize(
    times: Sequence[tuple[float, float, str]], invariants: Invariants, *, evicted: int, changes: int
) -> None:
    click.echo(f"\nfaults             {len(times)}, of {len({name for *_, name in times})} kinds")
    if times:
        offers, everything = max(times), max(times, key=lambda each: each[1])
        click.echo(
            f"worst recovery     offers {offers[0]:.1f} s ({offers[2]}), "
            f"everything {everything[1]:.1f} s ({everything[2]})"
        )
    growth = ", ".join(f"{name} {mib:.1f}" for name, mib in invariants.growth_mib.items())
    click.echo(f"changes            {changes}")
    click.echo(f"offers checked     {sum(invariants.offers_checked.values())}")
    click.echo(f"borrowers evicted  {evicted}")
    click.echo(f"memory growth, MiB {growth}")


@click.command()
@click.option("--seed", default=1, show_default=True, help="Of the faults and the churn.")
@click.option(
    "--seconds",
    type=click.IntRange(0, _MOST_SECONDS),
    default=600,
    show_default=True,
    help="No fault begins later, once each has had a turn.",
)
@click.option("--fault", type=click.Choice(list(FAULTS)), multiple=True, help="Only this one. Repeatable.")
def main(*, seed: int, seconds: int, fault: tuple[str, ...]) -> None:
    """Break a real cluster under churn. Exits 1 if anything that must hold does not."""
    # Unwinding is what ends the children and removes the cgroups.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    folder = Path(tempfile.mkdtemp(prefix="drill-"))
    click.echo(f"seed {seed}; logs are in {folder}, and stay there if the drill fails")
    try:
        violations = run(folder, fault or list(FAULTS), seed=seed, seconds=seconds)
    except NoCgroupsError as error:
        raise click.ClickException(str(error)) from None
    for violation in violations:
        click.echo(f"VIOLATION {violation}")
    if violations:
        sys.exit(1)
    shutil.rmtree(folder)
    click.echo("passed")


if __name__ == "__main__":
    main()
