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
