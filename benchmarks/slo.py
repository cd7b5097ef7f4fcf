"""The NodeSLO controller with 1,000 nodes, on a real API server."""

import json
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Figure, note
from benchmarks.workload import busy_node
from lab.cluster import ApiServer, Cluster
from lab.crds import NODE_SLOS, install_node_slo_crd
from lab.processes import wait_for
from lab.server import Daemon
from lab.writes import writes_to

NODES = 1000
QUIET_SECONDS = 30
_CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
_WRITTEN = ("nodeslos", "configmaps", "events")


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        api = cluster.api
        note(f"creating {NODES} nodes")
        install_node_slo_crd(api)
        api.create(*map(busy_node, range(NODES)))
        api.call("POST", _CONFIG_MAPS, _config_map(60))
        flags = ("--kubeconfig", cluster.kubeconfig, "--config-namespace", "default")
        with Daemon(folder, "slo-controller", *flags) as first:
            _wait_for_all(api, 60)
            started = time.perf_counter()
            api.call("PUT", f"{_CONFIG_MAPS}/slo-controller-config", _config_map(50))
            _wait_for_all(api, 50)
            took = time.perf_counter() - started
            yield Figure(f"A config change reaching {NODES:,} nodes", f"{took:.1f} s", "30 s", met=took <= 30)

            before = writes_to(api, *_WRITTEN)
            for number in range(NODES):
                api.call(
                    "PATCH", f"/api/v1/nodes/node-{number}", {"metadata": {"labels": {"touched": "yes"}}}
                )
            time.sleep(QUIET_SECONDS)
            yield _no_writes("Writes in steady state", writes_to(api, *_WRITTEN) - before)
            peak, before = first.memory_mib(), writes_to(api, *_WRITTEN)
        with Daemon(folder, "slo-controller", *flags) as second:
            second.wait_until_ready()
            wait_for(lambda: second.metric("leader"), pause=0.5)
            time.sleep(QUIET_SECONDS)
            yield _no_writes("Writes after kill -9 and a restart", writes_to(api, *_WRITTEN) - before)
            peak = max(peak, second.memory_mib())
        yield Figure("Controller's peak memory", f"{peak:.0f} MiB", "110 MiB", met=peak <= 110)


def _no_writes(name: str, count: int) -> Figure:
    return Figure(name, str(count), "0", met=count == 0)


def _config_map(percent: int) -> dict[str, object]:
    each_class = {"cpuQOS": {"enable": True}, "memoryQOS": {"enable": True}, "networkQOS": {"enable": True}}
    strategies = {
        "resource-threshold-config": {"enable": True, "cpuSuppressThresholdPercent": percent},
        "resource-qos-config": dict.fromkeys(("lsrClass", "lsClass", "beClass"), each_class),
    }
    data = {key: json.dumps({"clusterStrategy": strategy}) for key, strategy in strategies.items()}
    return {"metadata": {"name": "slo-controller-config"}, "data": data}


def _wait_for_all(api: ApiServer, percent: int) -> None:
    wanted = f'"cpuSuppressThresholdPercent":{percent}'
    wait_for(lambda: api.send("GET", NODE_SLOS).text.count(wanted) == NODES, seconds=300, pause=1)
