"""The objects and the tokens of a cluster that lends."""

from pathlib import Path

from lab.cluster import PODS, Cluster, Object
from lab.objects import node, pod

ACCOUNTS = "/api/v1/namespaces/default/serviceaccounts"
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
    spec = {"audiences": [audience], "boundObjectRef": {"kind": "Pod", "apiVersion": "v1", "name": name}}
    (folder / name).write_text(
        cluster.api.call("POST", f"{ACCOUNTS}/{account}/token", {"spec": spec})["status"]["token"]
    )
    return folder / name
