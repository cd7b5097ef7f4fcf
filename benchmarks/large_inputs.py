"""Snapshots and policies at the documented limits."""

import json
from pathlib import Path

from benchmarks.workload import busy_pod
from lab.cluster import Object
from lab.objects import node, pod

POOLS = 256
_COMMON_LABELS = {f"example.com/label-{number}": "yes" for number in range(19)}
_OTHER_RESOURCES = {"ephemeral-storage": "100Gi", "hugepages-1Gi": "0", "hugepages-2Mi": "0"}


def save(path: Path, document: Object) -> Path:
    path.write_text(json.dumps(document))
    return path


def large_cluster(
    *, nodes: int = 5000, pools: int = POOLS, pods: int = 10, cores: int = 32, request: str = "100m"
) -> Object:
    def labels(number: int) -> dict[str, str]:
        return _COMMON_LABELS | {"pool": f"p{number % pools}", "kubernetes.io/hostname": f"node-{number}"}

    items = [
        node(f"node-{n}", {"cpu": str(cores), **_OTHER_RESOURCES}, labels=labels(n)) for n in range(nodes)
    ]
    items += (pod(f"pod-{n}", {"cpu": request}, on=f"node-{n % nodes}") for n in range(pods))
    return {"apiVersion": "v1", "kind": "List", "items": items}


def large_policy(pools: int, peers: int) -> Object:
    return {
        "pools": [
            {"name": f"p{n}", "nodeSelector": {"matchLabels": _COMMON_LABELS | {"pool": f"p{n}"}}}
            for n in range(pools)
        ],
        "peers": [{"id": f"peer-{n}"} for n in range(peers)],
    }


def write_dump(path: Path, *, last_note: str) -> None:
    """500 nodes and 15,000 pods, each with two containers, indented as kubectl prints them."""
    dump = large_cluster(nodes=500, pods=0)
    for number in range(15_000):
        item = busy_pod(number, 500)
        (app,) = item["spec"]["containers"]
        app["env"] = [{"name": f"SETTING_{index}", "value": f"value-{index}"} for index in range(28)]
        item["spec"]["containers"].append(app | {"name": "proxy"})
        item["metadata"] |= {"uid": str(number), "annotations": {"note": "ok"}}
        dump["items"].append(item)
    item["metadata"]["annotations"] = {"note": last_note}
    with path.open("w", encoding="utf-8") as file:
        json.dump(dump, file, indent=4, sort_keys=True, ensure_ascii=False)
