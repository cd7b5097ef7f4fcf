"""What the chart's admission policy adds to an eviction, which grows with the victim's namespace."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from requests import Response

from benchmarks.report import Figure, note
from benchmarks.workload import busy_pod
from lab.bulk import copy_pods
from lab.cluster import PODS, Cluster, Object
from lab.helm import Helm, token_of
from lab.objects import node, pod
from lab.webhook import Webhook, registered
from resourcereader.model.reports import AGENT_LABEL

SIZES = (1000, 4000)
ROUNDS = 9
_POLICY_SETTLES_SECONDS = 5
_AGENTS = {AGENT_LABEL: "true"}


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        cluster.api.create(node("a"), pod("victim"), pod("far", on="b"))
        Helm(folder, cluster.kubeconfig).install()
        agent = token_of(cluster, "resourcereader-agent")
        for before, size in zip((0, *SIZES), SIZES, strict=False):
            note(f"{size} pods")
            copy_pods(cluster, [busy_pod(0, 1)], range(before, size), nodes=range(100))
            time.sleep(_POLICY_SETTLES_SECONDS)
            searched, admins = _eviction_ms(cluster, agent, _AGENTS), _eviction_ms(cluster, cluster.token, {})
            with Webhook(cluster, folder) as webhook, registered(cluster, webhook.port):
                webhook.wait_until_ready()
                vouched = _eviction_ms(cluster, agent, _AGENTS)
                is_guarded = "an agent may" in _evict(cluster, "far", agent, _AGENTS).text
            yield Figure(
                f"An agent's eviction among {size:,} pods",
                f"{vouched:.0f} ms; {searched:.0f} ms without the webhook; an admin's {admins:.0f} ms",
                "50 ms, and another node's pod is refused",
                met=vouched <= 50 and is_guarded,
            )


def _eviction_ms(cluster: Cluster, token: str, labels: dict[str, str]) -> float:
    replies = [_evict(cluster, "victim", token, labels) for _ in range(ROUNDS)]
    for reply in replies:
        reply.raise_for_status()
    return 1000 * median(reply.elapsed.total_seconds() for reply in replies)


def _evict(cluster: Cluster, name: str, token: str, labels: dict[str, str]) -> Response:
    eviction: Object = {
        "apiVersion": "policy/v1",
        "kind": "Eviction",
        "metadata": {"name": name, "labels": labels},
    }
    return cluster.api.send("POST", f"{PODS}/{name}/eviction?dryRun=All", eviction, token=token)
