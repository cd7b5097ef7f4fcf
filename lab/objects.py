"""Short ways to write nodes and pods."""

from collections.abc import Mapping, Sequence
from typing import Any

from lab.cluster import Object

ORIGIN = "virtualkubelet.liqo.io/origin"
Resources = Mapping[str, str]


def node(
    name: str = "a",
    resources: Resources | None = None,
    *,
    ready: str = "True",
    labels: Mapping[str, str] | None = None,
    **spec: Any,
) -> Object:
    allocatable = {"cpu": "8", "memory": "32Gi", "pods": "110", **(resources or {})}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": dict(labels or {})},
        "spec": spec,
        "status": {
            "capacity": dict(allocatable),
            "allocatable": allocatable,
            "conditions": [{"type": "Ready", "status": ready}],
        },
    }


def container(name: str, requests: Resources, **fields: Any) -> Object:
    # The API server wants a limit for each resource that cannot be overcommitted.
    limits = {key: value for key, value in requests.items() if "/" in key or key.startswith("hugepages-")}
    resources = {"requests": dict(requests), "limits": limits}
    return {"name": name, "image": "app", "resources": resources, **fields}


def pod(
    name: str = "p",
    requests: Resources | None = None,
    *,
    on: str | None = "a",
    origin: str | None = None,
    labels: Mapping[str, str] | None = None,
    init: Sequence[Object] = (),
    status: Object | None = None,
    **spec: Any,
) -> Object:
    labels = {**(labels or {}), **({ORIGIN: origin} if origin else {})}
    spec = {"containers": [container("app", requests or {})], "initContainers": list(init), **spec}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": spec | ({"nodeName": on} if on else {}),
        **({"status": status} if status else {}),
    }
