"""A cluster of realistic nodes and pods."""

import json
from concurrent.futures import ThreadPoolExecutor

from lab.cluster import PODS, ApiServer, Object
from lab.objects import container, node, pod

WORKLOADS = 300
PEERS = 10
_STARTED = "2026-01-01T00:00:00Z"


def busy_node(number: int) -> Object:
    name = f"node-{number}"
    labels = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": "linux",
        "topology.kubernetes.io/zone": f"zone-{number % 3}",
    }
    return node(name, {"cpu": "64", "memory": "256Gi", "ephemeral-storage": "500Gi"}, labels=labels)


def busy_pod(number: int, nodes: int) -> Object:
    """About 5 KB of JSON once stored. A workload's replicas ask for the same; a tenth are offloaded."""
    workload = number % WORKLOADS
    requests = {"cpu": f"{100 + workload}m", "memory": f"{128 + workload}Mi"}
    app = container(
        f"app-{workload}",
        requests,
        env=[{"name": f"SETTING_{index}", "value": f"value-{number}-{index}"} for index in range(8)],
        ports=[{"containerPort": 8080, "name": "http"}],
        readinessProbe={"httpGet": {"path": "/ready", "port": 8080}},
    )
    running = {
        "name": app["name"],
        "ready": True,
        "image": "app",
        "imageID": f"app@sha256:{workload:064x}",
        "containerID": f"containerd://{number:064x}",
        "state": {"running": {"startedAt": _STARTED}},
        "resources": {"requests": requests},
        "allocatedResources": requests,
    }
    conditions = ("PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {
        "phase": "Running",
        "startTime": _STARTED,
        "containerStatuses": [running],
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": _STARTED} for kind in conditions
        ],
    }
    return pod(
        f"workload-{workload}-{number}",
        on=f"node-{number % nodes}",
        origin=f"peer-{workload % PEERS}" if workload < WORKLOADS // 10 else None,
        labels={"app": f"workload-{workload}", "pod-template-hash": f"{workload:010x}"},
        containers=[app],
        status=status,
    )


def populate(api: ApiServer, *, nodes: int, pods: int) -> int:
    """Returns the mean size of a stored pod, in bytes of JSON."""
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda number: api.create(busy_node(number)), range(nodes)))
        list(threads.map(lambda number: api.create(busy_pod(number, nodes)), range(pods)))
    sample = api.call("GET", f"{PODS}?limit=500")["items"]
    return len(json.dumps(sample, separators=(",", ":"))) // len(sample)
