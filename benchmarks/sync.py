"""Times one first sync of nodes and pods: `python -m benchmarks.sync ours|theirs KUBECONFIG PODS`.

Each side has a process of its own, and has imported its modules before the clock starts.
"""

import asyncio
import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path


@dataclass(frozen=True)
class Sync:
    seconds: float
    peak_mib: float


def measure_sync(side: str, kubeconfig: Path, pods: int) -> Sync:
    command = [sys.executable, "-m", "benchmarks.sync", side, str(kubeconfig), str(pods)]
    return Sync(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=900).stdout))


async def _ours(kubeconfig: str, pods: int) -> float:
    from resourcereader.accounting.cluster_feed import ClusterFeed
    from resourcereader.accounting.monitor import LocalMonitor
    from resourcereader.concurrency.tasks import running
    from resourcereader.kube.client.access import ClusterLocation

    import_module("resourcereader.kube.client.kubeconfig")
    import_module("aiohttp")
    started = time.perf_counter()
    feed = ClusterFeed(LocalMonitor(), ClusterLocation(kubeconfig=kubeconfig))
    async with running(feed.run()):
        while not all(informer.synced for informer in feed.informers):  # noqa: ASYNC110
            await asyncio.sleep(0.005)
        seconds = time.perf_counter() - started
    assert len(feed.informers[1].objects) == pods
    return seconds


def _theirs(kubeconfig: str, pods: int) -> float:
    from kubernetes.client import CoreV1Api
    from kubernetes.config import load_kube_config
    from kubernetes.informer import SharedInformer

    started = time.perf_counter()
    load_kube_config(kubeconfig)
    api = CoreV1Api()
    nodes_informer, pods_informer = (
        SharedInformer(api.list_node),
        SharedInformer(api.list_pod_for_all_namespaces),
    )
    nodes_informer.start()
    pods_informer.start()
    while not nodes_informer.cache.list_keys() or len(pods_informer.cache.list_keys()) < pods:
        time.sleep(0.02)
    return time.perf_counter() - started


def main() -> None:
    side, kubeconfig, pods = sys.argv[1], sys.argv[2], int(sys.argv[3])
    seconds = asyncio.run(_ours(kubeconfig, pods)) if side == "ours" else _theirs(kubeconfig, pods)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps({"seconds": seconds, "peak_mib": peak_mib}), flush=True)
    # SharedInformer's threads cannot be stopped inside a watch, and can abort an orderly exit.
    os._exit(0)


if __name__ == "__main__":
    main()
