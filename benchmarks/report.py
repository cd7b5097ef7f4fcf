"""Figures, and how they are shown."""

import os
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import quantiles


@dataclass(frozen=True)
class Figure:
    name: str
    measured: str
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        verdict = f"{self.target}: {'met' if self.met else 'MISSED'}" if self.target else ""
        return f"{self.name:<52}{self.measured:<52}{verdict}".rstrip()


def percentiles_ms(seconds: Sequence[float]) -> tuple[str, float]:
    """A description, and the 99th percentile."""
    cuts = quantiles((1000 * each for each in seconds), n=100, method="inclusive")
    return f"p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms (n={len(seconds)})", cuts[98]


def stolen_ms() -> int:
    """CPU time that the hypervisor has taken. Nothing can answer while the machine itself is not running."""
    return int(Path("/proc/stat").read_text().split()[8]) * 1000 // os.sysconf("SC_CLK_TCK")


def cost_of(*command: object) -> tuple[float, float]:
    """CPU seconds and peak MiB, as a fresh parent sees them. A child starts with its parent's peak."""
    probe = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); print(used[0] + used[1], used[2] / 1024)"
    )
    seconds, mib = subprocess.check_output([sys.executable, "-c", probe, *map(str, command)]).split()
    return float(seconds), float(mib)


def note(progress: str) -> None:
    print(f"... {progress}", file=sys.stderr, flush=True)
