"""The server with 20 pools and 200 peers, on a snapshot of 5,000 nodes and 100,000 pods."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.read_rate import read_rate
from benchmarks.report import Figure, note, percentiles_ms
from benchmarks.workload import WORKLOADS, busy_node
from lab.cluster import Object
from lab.objects import pod
from lab.server import Server
from resourcereader_clients import Client

NODES = 5_000
PODS = 100_000
POOLS = 20
PEERS = [f"peer-{number}" for number in range(200)]
FIT_SAMPLES = 500


def run(folder: Path) -> Iterator[Figure]:
    note(f"loading a snapshot of {NODES:,} nodes and {PODS:,} pods")
    items = [*map(_node, range(NODES)), *map(_pod, range(PODS))]
    (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": items}))
    del items
    (folder / "policy.json").write_text(json.dumps(_policy()))
    with Server(folder, "--snapshot", folder / "cluster.json", "--policy", folder / "policy.json") as server:
        server.wait_until_ready(seconds=300)
        with Client(server.address) as client:
            # The server works out every listed peer's offer as it starts. This waits for that.
            for peer in PEERS:
                client.read(peer)
            yield _fit("fit: requests only", client, constrained=False)
            yield _fit("fit: with selector, affinity and tolerations", client, constrained=True)
        yield read_rate(f"ReadResources, {POOLS} pools and {len(PEERS)} peers", server, PEERS, folder)


def _node(number: int) -> Object:
    node = busy_node(number)
    node["metadata"]["labels"]["pool"] = str(number % POOLS)
    node["status"]["allocatable"]["cpu"] = f"{32_000 + 7 * number}m"
    if number % 7 == 0:
        node["spec"]["taints"] = [{"key": "dedicated", "effect": "NoSchedule"}]
    return node


def _pod(number: int) -> Object:
    workload = number % WORKLOADS
    origin = PEERS[number // 11 % len(PEERS)] if number % 11 == 0 else None
    requests = {"cpu": f"{100 + workload}m", "memory": f"{128 + workload}Mi"}
    return pod(f"pod-{number}", requests, on=f"node-{number % NODES}", origin=origin)


def _policy() -> Object:
    pools = [
        {
            "name": f"pool-{number}",
            "nodeSelector": {"matchLabels": {"pool": str(number)}},
            "tolerations": [{"key": "dedicated", "operator": "Exists"}],
            "reserve": {"cpu": "4"},
        }
        for number in range(POOLS)
    ]
    peers = [{"id": peer, "weight": 1 + number % 3} for number, peer in enumerate(PEERS)]
    return {"share": 80, "divide": True, "pools": pools, "peers": peers}


def _fit(label: str, client: Client, *, constrained: bool) -> Figure:
    """A whole call as the client sees it. No two ask the same. Liqo would drop the selectors."""
    zones = {"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["zone-0", "zone-1"]}
    required = {"nodeSelectorTerms": [{"matchExpressions": [zones]}]}
    constraints: Object = {
        "nodeSelector": {"kubernetes.io/os": "linux"},
        "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    }
    seconds = []
    for number in range(FIT_SAMPLES):
        requests = {"cpu": f"{2000 + number}m", "memory": "4Gi"}
        manifest = pod("replica", requests, on=None, **(constraints if constrained else {}))
        started = time.perf_counter()
        fit = client.fit(manifest, PEERS[number % len(PEERS)], as_written=True)
        seconds.append(time.perf_counter() - started)
        assert fit.replicas > 0
    text, p99 = percentiles_ms(seconds)
    return Figure(label, f"{text}, first {1000 * seconds[0]:.0f} ms", "10 ms at p99", met=p99 <= 10)
