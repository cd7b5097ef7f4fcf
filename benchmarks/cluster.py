"""The server on a real API server with 500 nodes and 15,000 pods."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.notification import notification_delay
from benchmarks.read_rate import read_rate
from benchmarks.report import Figure, note
from benchmarks.sync import measure_sync
from benchmarks.workload import PEERS, populate
from lab.cluster import Cluster
from lab.server import Server

NODES = 500
PODS = 15_000
SYNC_ROUNDS = 3


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        note(f"creating {NODES} nodes and {PODS:,} pods, which takes a few minutes")
        yield Figure("Mean pod", f"{populate(cluster.api, nodes=NODES, pods=PODS):,} bytes of JSON")
        yield from _sync(cluster)

        started = time.perf_counter()
        with Server(folder, "--kubeconfig", cluster.kubeconfig) as server:
            server.wait_until_ready()
            took = time.perf_counter() - started
            yield Figure(
                "Launch of `serve` to ready, imports included", f"{took:.2f} s", "1.1 s", met=took <= 1.1
            )
            yield read_rate("ReadResources", server, [f"peer-{number}" for number in range(PEERS)], folder)
            yield from notification_delay(cluster.api, server)
            peak = server.memory_mib()
            yield Figure(
                "Peak memory of `serve` through all this", f"{peak:.0f} MiB", "110 MiB", met=peak <= 110
            )


def _sync(cluster: Cluster) -> Iterator[Figure]:
    rounds = [
        [measure_sync(side, cluster.kubeconfig, PODS) for side in ("theirs", "ours")]
        for _ in range(SYNC_ROUNDS)
    ]
    theirs, ours = (median(sync.seconds for sync in side) for side in zip(*rounds, strict=True))
    yield Figure("SharedInformer's sync", f"{theirs:.1f} s, {rounds[0][0].peak_mib:,.0f} MiB")
    yield Figure(
        "Our sync", f"{ours:.2f} s: 1/{theirs / ours:.0f}", "1/15 of SharedInformer", met=15 * ours <= theirs
    )
