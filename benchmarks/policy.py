"""The server with 20 pools and 200 peers, on a snapshot of 5,000 nodes and 150,000 pods."""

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
PODS = 150_000
POOLS = 20
PEERS = [f"peer-{number}" for number in range(200)]
_HOST, _ZONE, _APP = "kubernetes.io/hostname", "topology.kubernetes.io/zone", "workload-2"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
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
            for label, (spec, target_ms) in _REPLICAS.items():
                yield _fit(f"fit: {label}", client, spec, target_ms)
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
    labels, on = {"app": f"workload-{workload}"}, f"node-{number * 7 // 30 % NODES}"
    # One workload in ten keeps its pods apart. Another is a StatefulSet, whose pods' labels all differ.
    apart = _apart(labels["app"]) if workload % 10 == 1 else {}
    labels |= {"statefulset.kubernetes.io/pod-name": f"pod-{number}"} if workload % 10 == 2 else {}
    return pod(f"pod-{number}", requests, on=on, origin=origin, labels=labels, **apart)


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


def _apart(app: str) -> Object:
    term = {"topologyKey": _HOST, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {_REQUIRED: [term]}}}


def _spread(key: str) -> Object:
    constraint = {"topologyKey": key, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [constraint | {"labelSelector": {"matchLabels": {"app": _APP}}}]}


_TWO_ZONES = {"matchExpressions": [{"key": _ZONE, "operator": "In", "values": ["zone-0", "zone-1"]}]}
_TOLERANT: Object = {"tolerations": [{"key": "dedicated", "operator": "Exists"}]}
_CHOOSY: Object = {
    "nodeSelector": {"kubernetes.io/os": "linux"},
    "affinity": {"nodeAffinity": {_REQUIRED: {"nodeSelectorTerms": [_TWO_ZONES]}}},
}
_REPLICAS: dict[str, tuple[Object, int]] = {
    "requests only": ({}, 10),
    "with selector, affinity and tolerations": (_CHOOSY | _TOLERANT, 10),
    "with anti-affinity": (_apart(_APP), 50),
    "spread over zones": (_spread(_ZONE), 50),
    "spread over nodes": (_spread(_HOST) | _TOLERANT, 50),
    "with anti-affinity, and spread over zones": (_apart(_APP) | _spread(_ZONE), 50),
}


def _fit(label: str, client: Client, spec: Object, target_ms: int) -> Figure:
    """A whole call as the client sees it. No two ask the same. Liqo would drop the selectors."""
    seconds = []
    for number in range(FIT_SAMPLES):
        requests = {"cpu": f"{2000 + number}m", "memory": "4Gi"}
        manifest = pod("replica", requests, on=None, labels={"app": _APP}, **spec)
        started = time.perf_counter()
        fit = client.fit(manifest, PEERS[number % len(PEERS)], as_written=True)
        seconds.append(time.perf_counter() - started)
        assert fit.replicas > 0
    text, p99 = percentiles_ms(seconds)
    return Figure(
        label, f"{text}, first {1000 * seconds[0]:.0f} ms", f"{target_ms} ms at p99", met=p99 <= target_ms
    )
