"""The objects and the tokens of a cluster that lends."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lab.cluster import PODS, Cluster, Object
from lab.objects import node, pod
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY

ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
OPT_IN = {"volcano.sh/oversubscription": "true"}
RUNNING = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def lending_node(cpu: str, memory: str, name: str = "a") -> Object:
    return node(name, {"cpu": cpu, "memory": memory, "pods": "200"}, labels=OPT_IN)


def borrower(name: str, *, on: str = "a", **spec: object) -> Object:
    made = pod(name, on=on, labels={"app": name}, status=RUNNING)
    made["metadata"]["annotations"] = {"volcano.sh/qos-level": "BE"}
    made["spec"] |= spec
    return made


def create_pod(cluster: Cluster, made: Object) -> Object:
    cluster.api.create(made)
    return cluster.api.call("GET", f"{PODS}/{made['metadata']['name']}")


def forbid_eviction(cluster: Cluster, name: str, *, app: str) -> None:
    """A disruption budget that allows nothing, with the status that its controller would write."""
    spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": app}}}
    cluster.api.call("POST", BUDGETS, {"metadata": {"name": name}, "spec": spec})
    counts = dict.fromkeys(("observedGeneration", "currentHealthy", "desiredHealthy", "expectedPods"), 1)
    cluster.api.call("PATCH", f"{BUDGETS}/{name}/status", {"status": counts | {"disruptionsAllowed": 0}})


def agent_token(
    cluster: Cluster,
    folder: Path,
    node_name: str,
    *,
    account: str = "resourcereader-agent",
    audience: str = "resourcereader",
) -> Path:
    """As the kubelet would project it: bound to a pod on that node."""
    cluster.api.send("POST", ACCOUNTS, {"metadata": {"name": account}})
    name = f"{account}-{node_name}-{audience}"
    cluster.api.create(pod(name, on=node_name, serviceAccountName=account))
    (folder / name).write_text(cluster.api.projected_token(f"{ACCOUNTS}/{account}", name, [audience]))
    return folder / name


def running_pod(
    name: str,
    *containers: Mapping[str, str],
    limits: bool = True,
    labels: Mapping[str, str] | None = None,
    annotations: Mapping[str, str] | None = None,
    **spec: Any,
) -> Object:
    """With a started container for each set of resources, and with its name as its UID until it is stored."""
    made = pod(name, labels=labels, **spec)
    made["metadata"] |= {"uid": name, "annotations": dict(annotations or {})}
    made["spec"]["containers"] = [
        {
            "name": f"c{index}",
            "image": "app",
            "resources": {"requests": dict(each), "limits": dict(each) if limits else {}},
        }
        for index, each in enumerate(containers or [{}])
    ]
    ordinary = [each.keys() & {"cpu", "memory"} for each in containers]
    guaranteed = limits and bool(ordinary) and all(len(each) == 2 for each in ordinary)
    started = [
        {
            "name": each["name"],
            "image": "app",
            "imageID": "",
            "containerID": f"containerd://{name}-{each['name']}",
        }
        for each in made["spec"]["containers"]
    ]
    qos_class = "Guaranteed" if guaranteed else "Burstable" if any(ordinary) else "BestEffort"
    return made | {"status": RUNNING | {"qosClass": qos_class, "containerStatuses": started}}


def batch(millicores: int, mib: int = 0) -> dict[str, str]:
    return {BATCH_CPU: str(millicores)} | ({BATCH_MEMORY: f"{mib}Mi"} if mib else {})


def everything_on(**threshold: object) -> Object:
    """A NodeSLO's spec with every feature of the agent enabled."""
    memory = {"enable": True, "minLimitPercent": 50, "lowLimitPercent": 75, "throttlingPercent": 80}
    each_class = {"cpuQOS": {"enable": True}, "memoryQOS": memory, "resctrlQOS": {"enable": True}}
    evictions = {
        "cpuEvictBESatisfactionLowerPercent": 1,
        "cpuEvictBESatisfactionUpperPercent": 2,
        "cpuEvictThresholdPercent": 100,
        "cpuAllocatableEvictThresholdPercent": 100_000,
        "memoryAllocatableEvictThresholdPercent": 100_000,
        "evictEnabledPriorityThreshold": 5999,
        "allocatableEvictPriorityThreshold": 5999,
    }
    return {
        "resourceUsedThresholdWithBE": {"enable": True, **evictions, **threshold},
        "resourceQOSStrategy": dict.fromkeys(("lsrClass", "lsClass", "beClass"), each_class),
        "cpuBurstStrategy": {"policy": "auto", "sharePoolThresholdPercent": 100},
        "systemStrategy": {"watermarkScaleFactor": 150, "schedFeatures": {"NEXT_BUDDY": True}},
        "hostApplications": [{"name": "proxy", "qos": "LS"}, {"name": "backup", "qos": "BE"}],
    }
