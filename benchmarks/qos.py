"""The agent's protection, in real cgroups: a service's latency beside CPU hogs, and what that costs."""

import json
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import product
from pathlib import Path
from statistics import median, quantiles

from benchmarks.plots import plot_latency_tails
from benchmarks.protected_node import BE, CASES, agent_on
from benchmarks.report import Figure, note, stolen_ms
from lab.cgroups import KubeletTree
from lab.cluster import Cluster, Object
from lab.crds import install_node_slo_crd, put_node_slo
from lab.host_files import HOST_WIDE, write_files
from lab.lending import batch, create_pod, everything_on, lending_node, running_pod
from lab.objects import node
from lab.processes import Process
from resourcereader_agent.host.procfs import Procfs

ROUNDS = 5
ROUND_SECONDS = 4
PODS, BORROWERS = 110, 30
QUIET_SECONDS = 120
# Two ticks of the kernel's, and so more than a borrower's turn can explain.
LONG_WAIT_MS = 8
_PROTECTION = {"resourceQOSStrategy": {"beClass": {"cpuQOS": {"enable": True}}}}
_GUARANTEED = {"cpu": "1", "memory": "256Mi"}
_BURSTABLE = running_pod("burstable", {"cpu": "1"}, limits=False)
# The owners, of which the first is the service, and the Burstable ones' shares.
_SCENES = {
    "Burstable service": ([_BURSTABLE], 1024),
    "Guaranteed service": ([running_pod("guaranteed", _GUARANTEED)], 0),
    "Burstable service of 250m": ([running_pod("small", {"cpu": "250m"}, limits=False)], 256),
    "Guaranteed beside a Burstable owner": ([running_pod("guaranteed", _GUARANTEED), _BURSTABLE], 1024),
}
# Two more owners are on the node throughout, and wake twenty times a second.
_NEIGHBOURS = (
    running_pod("neighbour-burstable", {"cpu": "100m"}, limits=False),
    running_pod("neighbour-guaranteed", {"cpu": "100m", "memory": "64Mi"}),
)
_NEIGHBOURS_SHARES = 102
_NEIGHBOUR = """
print("loaded", flush=True)
while True:
    time.sleep(0.05)
    sum(range(10_000))
"""
# A request takes 1 ms of CPU, and is timed from its arrival. Even gaps would lock on to the kernel's tick.
_SERVICE = f"""
import random
print("loaded", flush=True)
stat = os.open("/proc/stat", os.O_RDONLY)
due, latencies, stolen = time.perf_counter() + 0.1, [], []
for _ in range({ROUND_SECONDS} * 200):
    due += random.uniform(0.003, 0.007)
    time.sleep(max(0, due - time.perf_counter()))
    done = time.thread_time() + 0.001
    while time.thread_time() < done:
        pass
    latencies.append(1000 * (time.perf_counter() - due))
    stolen.append(int(os.pread(stat, 200, 0).split()[8]))
print([latencies, stolen])
"""


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        install_node_slo_crd(cluster.api)
        for part in (_latency, _cost):
            (own := folder / part.__name__).mkdir()
            with KubeletTree(own) as tree:
                yield from part(cluster, tree, own)
            cluster.api.clear()


def _latency(cluster: Cluster, tree: KubeletTree, folder: Path) -> Iterator[Figure]:
    cores = len(os.sched_getaffinity(0))
    cluster.api.create(node("a", {"cpu": str(cores), "memory": "1Ti"}))
    # As the kubelet weighs `kubepods` against the system's daemons.
    tree.set_shares("", 1024 * cores)
    # As the webhook leaves a peer's pods.
    borrowers = (running_pod(f"hog-{number}", batch(1000), limits=False, labels=BE) for number in range(3))
    stored = [create_pod(cluster, each) for each in borrowers]
    latencies: dict[str, dict[str, list[list[float]]]] = {}
    long_waits: list[bool] = []
    with ExitStack() as stack:
        hogs = [stack.enter_context(tree.run(each, spin=True)) for each in stored for _ in range(cores)]
        for each in _NEIGHBOURS:
            stack.enter_context(tree.run(create_pod(cluster, each), script=_NEIGHBOUR))
        stack.enter_context(agent_on(cluster, tree, folder))
        for name, (owners, burstable_shares) in _SCENES.items():
            note(name)
            service, *_ = (create_pod(cluster, each) for each in owners)
            by_case, busy = latencies.setdefault(name, defaultdict(list)), {}
            tree.set_shares("kubepods/burstable", _NEIGHBOURS_SHARES + burstable_shares)
            stolen_before = stolen_ms()
            for number, case in product(range(ROUNDS), CASES):
                _arrange(cluster, hogs, case)
                with cluster.frozen():
                    samples, stolen, busy[case, number] = _measure(tree, service, cores)
                by_case[case].append(samples)
                long_waits += _long_waits(samples, stolen) if case == CASES[2] else ()
            alone, unprotected, protected = (median(map(_p99, by_case[case])) for case in CASES)
            least_busy = min(share for (case, _), share in busy.items() if case == CASES[2])
            times = f"{alone:.2f}, {unprotected:.2f}, {protected:.2f} ms"
            measured = f"{times}: {protected / alone:.2f}x at {least_busy:.0%} busy"
            note(f"the hypervisor took {stolen_ms() - stolen_before} ms; each round's p99 under the agent:")
            note(", ".join(f"{_p99(each):.2f}" for each in by_case[CASES[2]]))
            met = protected <= 1.1 * alone and least_busy >= 0.9
            yield Figure(f"p99, {name}", measured, "1.1x at 90%", met=met)
            _arrange(cluster, hogs, CASES[0])
            for each in owners:
                cluster.api.delete_pod(each["metadata"]["name"])
    waits = f"{len(long_waits)}, of which {sum(long_waits)} while the hypervisor took CPU"
    yield Figure(f"Waits of over {LONG_WAIT_MS} ms under the agent", waits)
    plot_latency_tails(latencies)


def _long_waits(latencies: Sequence[float], stolen: Sequence[int]) -> list[bool]:
    """For each, whether the hypervisor took time. The kernel books that up to a tick late."""
    return [
        stolen[at + 1] > stolen[at - 1]
        for at in range(1, len(latencies) - 1)
        if latencies[at] - latencies[at - 1] > LONG_WAIT_MS
    ]


def _arrange(cluster: Cluster, hogs: Sequence[Process], case: str) -> None:
    for hog in hogs:
        hog.child.send_signal(signal.SIGSTOP if case == CASES[0] else signal.SIGCONT)
    put_node_slo(cluster.api, "a", _PROTECTION if case == CASES[2] else {})
    time.sleep(2.5)


def _measure(tree: KubeletTree, service: Object, cores: int) -> tuple[list[float], list[int], float]:
    procfs = Procfs(Path("/"))
    with tree.run(service, script=_SERVICE) as process:
        before = procfs.cpu_time()
        time.sleep(ROUND_SECONDS + 0.2)
        process.child.wait(60)
        busy = (procfs.cpu_time().millicores_since(before) or 0) / (1000 * cores)
    procfs.close()
    latencies, stolen = json.loads(process.output.splitlines()[-1])
    return latencies, stolen, busy


def _p99(samples: Sequence[float]) -> float:
    return quantiles(samples, n=100, method="inclusive")[98]


def _cost(cluster: Cluster, tree: KubeletTree, folder: Path) -> Iterator[Figure]:
    note(f"starting {PODS} pods")
    cluster.api.create(lending_node("64", "1Ti"))
    write_files(tree.host_root, HOST_WIDE)
    tree.make_folder("host-latency-sensitive/proxy")
    tree.make_folder("host-best-effort/backup")
    for number in range(PODS):
        resources = (
            batch(500, 128)
            if number < BORROWERS
            else {"cpu": "500m"} | ({"memory": "128Mi"} if number % 2 else {})
        )
        tree.run(create_pod(cluster, running_pod(f"p{number}", resources)))
    put_node_slo(cluster.api, "a", everything_on())
    with agent_on(cluster, tree, folder, "--owner-stall-limit=20") as agent:
        time.sleep(10)
        before = agent.cpu_seconds()
        time.sleep(QUIET_SECONDS)
        share, peak = (agent.cpu_seconds() - before) / QUIET_SECONDS, agent.memory_mib()
        changed = f"{share:.2%} of a core, holding {agent.metric('agent_changed_files'):.0f} files"
    yield Figure(f"Agent's CPU at {PODS} pods, with everything on", changed, "2%", met=share <= 0.02)
    yield Figure("Agent's peak memory, with everything on", f"{peak:.0f} MiB", "100 MiB", met=peak <= 100)
