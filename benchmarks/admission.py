"""What the chart's admission policy adds to an eviction, which grows with the victim's namespace."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.report import Figure, note
from benchmarks.workload import busy_pod
from lab.bulk import copy_pods
from lab.cluster import PODS, Cluster, Object
from lab.helm import Helm, token_of
from lab.objects import node, pod
from resourcereader.model.reports import AGENT_LABEL

SIZES = (1000, 4000)
ROUNDS = 9
_POLICY_SETTLES_SECONDS = 5


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        cluster.api.create(node("a"), pod("victim"))
        Helm(folder, cluster.kubeconfig).install()
        agent = token_of(cluster, "resourcereader-agent")
        for before, size in zip((0, *SIZES), SIZES, strict=False):
            note(f"{size} pods")
            copy_pods(cluster, [busy_pod(0, 1)], range(before, size), nodes=range(100))
            time.sleep(_POLICY_SETTLES_SECONDS)
            rounds = [
                (
                    _eviction_ms(cluster, agent, {AGENT_LABEL: "true"}),
                    _eviction_ms(cluster, cluster.token, {}),
                )
                for _ in range(ROUNDS)
            ]
            ours, theirs = map(median, zip(*rounds, strict=True))
            yield Figure(
                f"An eviction among {size:,} pods",
                f"an agent's {ours:.0f} ms, an admin's {theirs:.0f} ms",
                "50 ms",
                met=ours <= 50,
            )


def _eviction_ms(cluster: Cluster, token: str, labels: dict[str, str]) -> float:
    eviction: Object = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": "victim", "labels": labels},
    }
    reply = cluster.api.send("POST", f"{PODS}/victim/eviction?dryRun=All", eviction, token=token)
    reply.raise_for_status()
    return 1000 * reply.elapsed.total_seconds()
