"""The plots in the docs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

FOLDER = Path(__file__).resolve().parent.parent / "docs/plots"


def plot_latency_tails(latencies: Mapping[str, Mapping[str, Sequence[Sequence[float]]]]) -> None:
    """Rounds of milliseconds, by service and then by case."""
    # Only a benchmark's environment has it.
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 6), layout="constrained")
    for axes, (service, by_case) in zip(
        figure.subplots(2, 2, sharex=True, sharey=True).flat, latencies.items(), strict=True
    ):
        for case, rounds in by_case.items():
            axes.ecdf([sample for samples in rounds for sample in samples], complementary=True, label=case)
        axes.axhline(0.01, color="grey", linewidth=0.7, linestyle=":")
        axes.set(xscale="log", yscale="log", ylim=(1e-3, 1.1), xlabel="latency, ms", title=service)
        axes.xaxis.set_major_formatter("{x:g}")
    figure.supylabel("share of requests that took longer")
    figure.axes[0].legend()
    FOLDER.mkdir(exist_ok=True)
    figure.savefig(FOLDER / "latency.png", dpi=100)


def plot_growth(sizings: Mapping[int, tuple[float, float, float]]) -> None:
    """Our seconds, curl's seconds and our MiB, by the number of pods."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 2.8), layout="constrained")
    (time, memory), sizes = figure.subplots(1, 2), [f"{pods:,} pods" for pods in sizings]
    ours, curls, mib = zip(*sizings.values(), strict=True)
    for label, seconds, width in (("our sync", ours, -0.4), ("curl's download", curls, 0.4)):
        time.bar_label(time.bar(sizes, seconds, width, align="edge", label=label), fmt="%.2f")
    time.set(ylabel="seconds")
    time.legend()
    memory.bar_label(memory.bar(sizes, mib, 0.4), fmt="%.0f")
    memory.set(ylabel="the server's peak, MiB")
    for axes in (time, memory):
        axes.margins(y=0.12)
    figure.savefig(FOLDER / "growth.png", dpi=100)


def plot_loans(scores: Mapping[str, Mapping[str, Mapping[str, tuple[float, float]]]]) -> None:
    """The shares that are lent and broken, by resource, by trace and by horizon."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, (resource, by_trace) in zip(figure.subplots(1, 2, sharey=True), scores.items(), strict=True):
        for trace, by_horizon in by_trace.items():
            points = {horizon: (100 * lent, 100 * broken) for horizon, (lent, broken) in by_horizon.items()}
            axes.plot(*zip(*points.values(), strict=True), "o-", linewidth=0.7, label=trace)
            for horizon, point in points.items():
                axes.annotate(horizon, point, xytext=(3, 3), textcoords="offset points", fontsize=7)
        axes.axhline(1, color="grey", linewidth=0.7, linestyle=":")
        axes.set_yscale("symlog", linthresh=1)
        axes.set(title=resource, xlabel="lent, % of allocatable", ylim=(-0.1, 50))
        axes.yaxis.set_major_formatter("{x:g}")
    figure.axes[0].set(ylabel="broken, % of what is lent")
    figure.axes[0].legend()
    figure.savefig(FOLDER / "loans.png", dpi=100)
