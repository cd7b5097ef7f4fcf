"""The server at 150,000 pods with every key of the policy in use, while 10,000 owners' pods wait."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.read_rate import read_rate
from benchmarks.report import Figure, note
from benchmarks.scale import LARGE, grow
from benchmarks.workload import busy_pod
from lab.cluster import PODS, Cluster, Object
from lab.server import Server

WAITING = 10_000
PEERS = [f"peer-{number}" for number in range(200)]
_STUCK = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}


def run(folder: Path) -> Iterator[Figure]:
    (policy := folder / "policy.json").write_text(json.dumps(_policy()))
    with Cluster(folder) as cluster:
        grow(cluster, range(LARGE))
        note(f"adding {WAITING:,} waiting pods")
        with ThreadPoolExecutor(4) as threads:
            list(threads.map(lambda number: _add_waiting(cluster, number), range(WAITING)))
        with Server(folder, "--kubeconfig", cluster.kubeconfig, "--policy", policy) as server:
            server.wait_until_ready(300)
            assert server.metric("waiting_pods") == WAITING
            yield read_rate("ReadResources with every key", server, PEERS, folder)
            peak = server.memory_mib()
            yield Figure("Peak memory", f"{peak:.0f} MiB", "200 MiB", met=peak <= 200)


def _add_waiting(cluster: Cluster, number: int) -> None:
    """No two ask for the same."""
    made = busy_pod(number, 1)
    made["metadata"] |= {"name": (name := f"waiting-{number}"), "labels": {}}
    made.pop("status", None)
    del made["spec"]["nodeName"]
    made["spec"]["nodeSelector"] = {"topology.kubernetes.io/zone": f"zone-{number % 3}"}
    made["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "100m", "memory": f"{1 + number}Ki"}}
    cluster.api.create(made)
    cluster.api.call("PATCH", f"{PODS}/{name}/status", {"status": {"conditions": [_STUCK]}})


def _policy() -> Object:
    windows = [{"days": "Mon-Fri", "from": "08:00", "to": "18:00", "timeZone": "Europe/Rome", "share": 60}]
    reserves = {"reserve": {"cpu": "5%"}, "reserveNodes": 2, "schedules": windows}
    zones = [{"matchLabels": {"topology.kubernetes.io/zone": f"zone-{number}"}} for number in range(3)]
    pools = [
        {"name": f"zone-{number}", "nodeSelector": zone, **reserves} for number, zone in enumerate(zones)
    ]
    limits = {"max": {"cpu": "25%"}, "totalMax": {"cpu": "0.2%"}, "resources": {"memory": {"share": 50}}}
    peers = [
        {"id": peer, "weight": 1 + number % 3, "min": {"cpu": str(number)}, "schedules": windows, **limits}
        for number, peer in enumerate(PEERS)
    ]
    switches = dict.fromkeys(("divide", "reserveForPending", "skipScaleDownCandidates", "enforce"), True)
    return {
        **switches,
        "schedules": windows,
        "pools": [*pools, {"name": "spare", "capacity": "idle"}],
        "peers": peers,
    }
