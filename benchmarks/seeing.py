"""The console at 5,000 nodes and 150,000 pods, and what history and the metrics by peer cost the server."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.churn import replaying
from benchmarks.report import Figure
from benchmarks.scale import LARGE, grow, record
from lab.bulk import node_name
from lab.cluster import Cluster, Object
from lab.server import Console, Server

_EVENTS_A_SECOND = 200
_SCRAPES, _SCRAPE_SECONDS = 2, 30
_ROUNDS = 5
_POD = json.dumps({"kind": "Pod", "spec": {"containers": [{"resources": {"requests": {"cpu": "2"}}}]}})


class _Unrecorded(Server):
    program = (sys.executable, "-m", "benchmarks.unrecorded")


def run(folder: Path) -> Iterator[Figure]:
    policies = {peers: folder / f"policy-{peers}.json" for peers in (10, 200)}
    for peers, path in policies.items():
        path.write_text(json.dumps(_policy(peers)))
    with Cluster(folder) as cluster:
        grow(cluster, range(LARGE))
        yield from _console(cluster, policies[200])
        record(cluster, folder)
    with replaying(folder) as (kubeconfig, control):
        for peers, path in policies.items():
            yield _cost(peers, ("--kubeconfig", kubeconfig, "--policy", path), folder, control)


def _policy(peers: int) -> Object:
    zones = [{"matchLabels": {"topology.kubernetes.io/zone": f"zone-{number}"}} for number in range(3)]
    pools = [{"name": f"zone-{number}", "nodeSelector": zone} for number, zone in enumerate(zones)]
    return {
        "divide": True,
        "pools": [*pools, {"name": "spare", "capacity": "idle"}],
        "peers": [{"id": f"peer-{number}", "weight": 1 + number % 3} for number in range(peers)],
    }


def _console(cluster: Cluster, policy: Path) -> Iterator[Figure]:
    pages = (
        "/",
        "/nodes",
        "/nodes?q=node-12",
        f"/node?name={node_name(7)}",
        "/peer?id=peer-1",
        "/fit",
        "/what-if",
    )
    forms = {
        "/fit": {"manifest": _POD, "id": "peer-1"},
        "/what-if": {"policy": json.dumps(_policy(200) | {"share": 50})},
    }
    with Console(cluster.folder, "--kubeconfig", cluster.kubeconfig, "--policy", policy) as console:
        console.wait_until_ready()

        def slowest(path: str, form: dict[str, str] | None = None) -> float:
            replies = [console.send(path, form) for _ in range(_ROUNDS)]
            assert all(each.ok for each in replies)
            return max(each.elapsed.total_seconds() for each in replies)

        asked = [*((path, None) for path in pages), *forms.items()]
        for path, form in asked:
            seconds = slowest(path, form)
            name = f"{'The answer of' if form else 'The page'} {path}"
            yield Figure(name, f"worst {seconds:.2f} s (n={_ROUNDS})", "1 s", met=seconds < 1)
        peak = console.memory_mib()
        yield Figure("Peak memory of the console", f"{peak:.0f} MiB", "300 MiB", met=peak <= 300)


def _cost(peers: int, flags: tuple[object, ...], folder: Path, control: Callable[[str], object]) -> Figure:
    """Both servers run at once, so that the machine's drift is the same for each."""
    with Server(folder, *flags) as ours, _Unrecorded(folder, *flags) as without:
        for server in (ours, without):
            server.wait_until_ready(120)
        control(f"/pace/{_EVENTS_A_SECOND}")
        before = ours.cpu_seconds(), without.cpu_seconds()
        for _ in range(_SCRAPES):
            time.sleep(_SCRAPE_SECONDS)
            assert all(server.get("/metrics").ok for server in (ours, without))
        used, bare = ours.cpu_seconds() - before[0], without.cpu_seconds() - before[1]
        control("/pace/0")
        peak, bare_peak = ours.memory_mib(), without.memory_mib()
    measured = f"CPU {used:.1f} s against {bare:.1f}; {peak:.0f} MiB against {bare_peak:.0f}"
    return Figure(
        f"History and metrics, {peers} peers", measured, "10%", met=max(used / bare, peak / bare_peak) < 1.1
    )
