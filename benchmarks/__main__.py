"""Runs the named benchmarks, or all. Exits 1 if a target is missed."""

import sys
import tempfile
from pathlib import Path

from benchmarks import (
    admission,
    agent,
    cluster,
    disk,
    every_key,
    link,
    load,
    loans,
    placement,
    policy,
    qos,
    scale,
    seeing,
    slo,
    volume,
    webhook,
)

BENCHMARKS = {
    "cluster": cluster.run,
    "policy": policy.run,
    "placement": placement.run,
    "load": load.run,
    "agent": agent.run,
    "loans": loans.run,
    "slo": slo.run,
    "qos": qos.run,
    "disk": disk.run,
    "volume": volume.run,
    "link": link.run,
    "admission": admission.run,
    "webhook": webhook.run,
    "scale": scale.run,
    "every-key": every_key.run,
    "seeing": seeing.run,
}


def main() -> None:
    names = sys.argv[1:] or list(BENCHMARKS)
    if not BENCHMARKS.keys() >= set(names):
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    all_met = True
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            for figure in BENCHMARKS[name](Path(folder)):
                print(figure, flush=True)
                all_met &= figure.met
    sys.exit(not all_met)


main()
