"""The server at 500 nodes with 15,000 pods, and at Kubernetes' limit of ten times that."""

import subprocess
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

from benchmarks.churn import under_churn
from benchmarks.fleet import with_a_fleet
from benchmarks.plots import plot_growth
from benchmarks.report import Figure, note
from benchmarks.sync import measure_sync
from benchmarks.workload import WORKLOADS, busy_node, busy_pod
from lab.bulk import copy_pods, node_name
from lab.cluster import NODES, Cluster
from lab.server import Server
from resourcereader.kube.codec.protobuf_stream import CONTENT_TYPE
from resourcereader.kube.objects import nodes_and_pods
from resourcereader.model.reports import AGENT_LABEL

SMALL, LARGE = 500, 5000
PODS_A_NODE = 30
ROUNDS = 7
RECORDED_PODS = 300
_ALL_PODS = nodes_and_pods.PODS.path
_FROM_THE_CACHE = {"resourceVersion": "0", "resourceVersionMatch": "NotOlderThan"}
_HOLDING = {"fieldSelector": nodes_and_pods.PODS.field_selector}
_LISTS = {
    "nodes": f"{NODES}?{urlencode(_FROM_THE_CACHE)}",
    "pods": f"{_ALL_PODS}?{urlencode(_FROM_THE_CACHE | _HOLDING)}",
}


class Sizing(NamedTuple):
    sync_seconds: float
    curl_seconds: float
    peak_mib: float


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        small = _grown_to(cluster, range(SMALL))
        yield from _figures(SMALL, small)
        large = _grown_to(cluster, range(SMALL, LARGE))
        yield from _figures(LARGE, large)
        slower, larger = large.sync_seconds / small.sync_seconds, large.peak_mib / small.peak_mib
        curls = large.curl_seconds / small.curl_seconds
        growth = f"time {slower:.1f}x (curl's {curls:.1f}x), memory {larger:.1f}x"
        yield Figure("Growth for 10x the size", growth, "11x", met=max(slower, larger) <= 11)
        plot_growth({SMALL * PODS_A_NODE: small, LARGE * PODS_A_NODE: large})
        record(cluster, folder)
        yield from with_a_fleet(cluster, folder, LARGE)
    yield from under_churn(folder)


def grow(cluster: Cluster, numbers: range) -> None:
    note(f"growing to {numbers.stop:,} nodes and {numbers.stop * PODS_A_NODE:,} pods")
    nodes = [busy_node(number) for number in numbers]
    for number, node in zip(numbers, nodes, strict=True):
        node["metadata"]["name"] = node_name(number)
        node["metadata"]["labels"][AGENT_LABEL] = "true"
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(cluster.api.create, nodes))
    models = [busy_pod(number, 1) for number in range(WORKLOADS)]
    copy_pods(cluster, models, range(numbers.start * PODS_A_NODE, numbers.stop * PODS_A_NODE), nodes=numbers)


def _grown_to(cluster: Cluster, numbers: range) -> Sizing:
    grow(cluster, numbers)
    with Server(cluster.folder, "--kubeconfig", cluster.kubeconfig) as server:
        server.wait_until_ready(300)
        peak = server.memory_mib()
    pods = numbers.stop * PODS_A_NODE
    rounds = [
        (measure_sync("ours", cluster.kubeconfig, pods).seconds, _download(cluster)) for _ in range(ROUNDS)
    ]
    ours, curls = map(median, zip(*rounds, strict=True))
    return Sizing(ours, curls, peak)


def _figures(nodes: int, sizing: Sizing) -> Iterator[Figure]:
    ratio, size = sizing.sync_seconds / sizing.curl_seconds, f"{nodes * PODS_A_NODE:,} pods"
    measured = f"{sizing.sync_seconds:.2f} s against curl's {sizing.curl_seconds:.2f} s: {ratio:.2f}x"
    yield Figure(
        f"Sync at {size}", measured, "2x" if nodes == SMALL else "", met=ratio <= 2 or nodes != SMALL
    )
    yield Figure(
        f"Peak memory at {size}", f"{sizing.peak_mib:.0f} MiB", "200 MiB", met=sizing.peak_mib <= 200
    )


def _curl(cluster: Cluster, path: str, output: Path) -> subprocess.Popen[bytes]:
    headers = ("-H", f"Authorization: Bearer {cluster.token}", "-H", f"Accept: {CONTENT_TYPE}")
    trust = ("--noproxy", "*", "--cacert", str(cluster.folder / "ca.crt"))
    return subprocess.Popen(
        ["curl", "-sSf", "--http1.1", *trust, *headers, "-o", output, cluster.api.url + path]
    )


def _download(cluster: Cluster, folder: Path | None = None) -> float:
    """Both lists at once, as the server asks for them."""
    started = time.perf_counter()
    curls = [
        _curl(cluster, path, folder / name if folder else Path("/dev/null")) for name, path in _LISTS.items()
    ]
    if any([each.wait(300) for each in curls]):  # noqa: C419 (each must be waited for)
        raise RuntimeError("curl failed")
    return time.perf_counter() - started


def record(cluster: Cluster, folder: Path) -> None:
    """The lists, and the events of some pods that come, start and go."""
    _download(cluster, folder)
    version = cluster.api.call("GET", f"{_ALL_PODS}?limit=1")["metadata"]["resourceVersion"]
    watching = _curl(
        cluster, f"{_ALL_PODS}?watch=1&resourceVersion={version}&timeoutSeconds=20", folder / "events"
    )
    pods = [busy_pod(number, 1) for number in range(RECORDED_PODS)]
    for number, pod in enumerate(pods):
        pod["spec"]["nodeName"] = node_name(number)
    cluster.api.create(*pods)
    for pod in pods:
        cluster.api.delete_pod(pod["metadata"]["name"])
    watching.wait(60)
