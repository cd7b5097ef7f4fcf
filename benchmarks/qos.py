"""The agent's protection, in real cgroups: a service's latency beside CPU hogs, and what that costs."""

import json
import os
import signal
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from benchmarks.plots import plot_latency_tails
from benchmarks.report import Figure, note
from lab.cgroups import KubeletTree
from lab.cluster import Cluster, Object
from lab.crds import install_node_slo_crd, put_node_slo
from lab.host_files import HOST_WIDE, write_files
from lab.lending import batch, create_pod, everything_on, lending_node, running_pod
from lab.objects import node
from lab.processes import Process
from lab.server import Daemon
from resourcereader_agent.host.procfs import Procfs

ROUNDS = 7
ROUND_SECONDS = 5
PODS, BORROWERS = 110, 30
QUIET_SECONDS = 120
CASES = ("alone", "unprotected", "under the agent")
_BE = {"koordinator.sh/qosClass": "BE"}
_PROTECTION = {"resourceQOSStrategy": {"beClass": {"cpuQOS": {"enable": True}}}}
# A request arrives every 5 ms and takes 1 ms of CPU. It is timed from its arrival, even if it queues.
_SERVICE = f"""
print("loaded", flush=True)
due, latencies = time.perf_counter() + 0.1, []
for _ in range({ROUND_SECONDS} * 200):
    due += 0.005
    time.sleep(max(0, due - time.perf_counter()))
    done = time.thread_time() + 0.001
    while time.thread_time() < done:
        pass
    latencies.append(1000 * (time.perf_counter() - due))
print(latencies)
"""


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        install_node_slo_crd(cluster.api)
        for part in (_latency, _cost):
            (own := folder / part.__name__).mkdir()
            with KubeletTree(own) as tree:
                yield from part(cluster, tree, own)
            cluster.api.clear()


def _agent(cluster: Cluster, tree: KubeletTree, folder: Path) -> Daemon:
    flags = ("--node-name", "a", "--host-root", tree.host_root, "--state-dir", folder / "state")
    return Daemon(folder, "agent", "--kubeconfig", cluster.kubeconfig, *flags)


def _latency(cluster: Cluster, tree: KubeletTree, folder: Path) -> Iterator[Figure]:
    cores = len(os.sched_getaffinity(0))
    cluster.api.create(node("a", {"cpu": str(cores), "memory": "1Ti"}))
    one = {"cpu": "1", "memory": "256Mi"}
    services = {
        "Burstable": create_pod(cluster, running_pod("burstable", {"cpu": "500m"}, limits=False)),
        "Guaranteed": create_pod(cluster, running_pod("guaranteed", one | {"cpu": "500m"})),
    }
    borrowers = (
        running_pod("hog-besteffort", labels=_BE),
        running_pod("hog-burstable", {"cpu": "500m"}, limits=False, labels=_BE),
        running_pod("hog-guaranteed", one | {"cpu": "500m"}, labels=_BE),
    )
    stored = [create_pod(cluster, each) for each in borrowers]
    tree.set_shares("kubepods/burstable", 1024)
    latencies: dict[str, dict[str, list[list[float]]]] = {name: defaultdict(list) for name in services}
    busy = []
    with ExitStack() as stack:
        hogs = [stack.enter_context(tree.run(each, spin=True)) for each in stored for _ in range(cores)]
        stack.enter_context(_agent(cluster, tree, folder)).wait_until_ready()
        for number in range(ROUNDS):
            note(f"round {number + 1} of {ROUNDS}")
            for case in CASES:
                _arrange(cluster, hogs, case)
                for name, service in services.items():
                    samples, share = _measure(tree, service, cores)
                    latencies[name][case].append(samples)
                    busy += [share] if case == CASES[2] else []
    for name, by_case in latencies.items():
        alone, unprotected, protected = (median(map(_p99, by_case[case])) for case in CASES)
        yield Figure(f"{name} service's p99 alone, unprotected", f"{alone:.2f} ms, {unprotected:.2f} ms")
        measured = f"{protected:.2f} ms, {protected / alone:.2f}x of alone"
        yield Figure(f"{name} service's p99 under the agent", measured, "1.1x", met=protected <= 1.1 * alone)
    yield Figure(
        "CPU busy under the agent, least of all rounds", f"{min(busy):.0%}", "90%", met=min(busy) >= 0.9
    )
    plot_latency_tails(latencies)


def _arrange(cluster: Cluster, hogs: Sequence[Process], case: str) -> None:
    for hog in hogs:
        hog.child.send_signal(signal.SIGSTOP if case == CASES[0] else signal.SIGCONT)
    put_node_slo(cluster.api, "a", _PROTECTION if case == CASES[2] else {})
    time.sleep(3)


def _measure(tree: KubeletTree, service: Object, cores: int) -> tuple[list[float], float]:
    procfs = Procfs(Path("/"))
    with tree.run(service, script=_SERVICE) as process:
        before = procfs.cpu_time()
        time.sleep(ROUND_SECONDS + 0.2)
        process.child.wait(60)
        busy = (procfs.cpu_time().millicores_since(before) or 0) / (1000 * cores)
    procfs.close()
    return json.loads(process.output.splitlines()[-1]), busy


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
    with _agent(cluster, tree, folder) as agent:
        agent.wait_until_ready()
        time.sleep(10)
        before = agent.cpu_seconds()
        time.sleep(QUIET_SECONDS)
        share, peak = (agent.cpu_seconds() - before) / QUIET_SECONDS, agent.memory_mib()
        changed = f"{share:.2%} of a core, holding {agent.metric('agent_changed_files'):.0f} files"
    yield Figure(f"Agent's CPU at {PODS} pods, with everything on", changed, "3%", met=share <= 0.03)
    yield Figure("Agent's peak memory, with everything on", f"{peak:.0f} MiB", "100 MiB", met=peak <= 100)
