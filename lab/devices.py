"""Short ways to write the objects of Dynamic Resource Allocation, and to store any object."""

from collections.abc import Mapping, Sequence
from typing import Any

from lab.cluster import ApiServer, Object

DRIVER = "gpu.example.com"
DRA = "/apis/resource.k8s.io/v1"


def _object(kind: str, name: str, spec: Object, namespace: str = "") -> Object:
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec}


def _selectors(expressions: Sequence[str]) -> list[Object]:
    return [{"cel": {"expression": each}} for each in expressions]


def gpu(name: str, model: str = "a100", memory: str = "40Gi", version: str = "1.2.3") -> Object:
    attributes = {"model": {"string": model}, "firmware": {"version": version}}
    return {"name": name, "attributes": attributes, "capacity": {"memory": {"value": memory}}}


def device_slice(
    name: str, devices: Sequence[Object], *, pool: str, generation: int = 1, slices: int = 1, **reach: Any
) -> Object:
    of_pool = {"name": pool, "generation": generation, "resourceSliceCount": slices}
    spec = {"driver": DRIVER, "pool": of_pool, "devices": list(devices), **(reach or {"nodeName": pool})}
    return _object("ResourceSlice", name, spec)


def device_class(name: str, *expressions: str) -> Object:
    return _object(
        "DeviceClass", name, {"selectors": _selectors(expressions or [f'device.driver == "{DRIVER}"'])}
    )


def asking(class_name: str = "gpu", *expressions: str, **fields: Any) -> Object:
    return {"deviceClassName": class_name, "selectors": _selectors(expressions), **fields}


def claim_template(name: str, *requests: Object, namespace: str = "default", **more: Any) -> Object:
    named = [
        {"name": f"r{at}", **(each if "firstAvailable" in each else {"exactly": each})}
        for at, each in enumerate(requests)
    ]
    return _object(
        "ResourceClaimTemplate", name, {"spec": {"devices": {"requests": named, **more}}}, namespace
    )


def claim_from(template: Object, name: str) -> Object:
    return _object("ResourceClaim", name, template["spec"]["spec"], template["metadata"]["namespace"])


def allocated_claim(name: str, pool: str, *devices: str, users: Sequence[str] = ()) -> Object:
    results = [{"request": "r0", "driver": DRIVER, "pool": pool, "device": each} for each in devices]
    here = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": [pool]}]}
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": {"nodeSelectorTerms": [here]}},
        "reservedFor": [{"resource": "pods", "name": each, "uid": each} for each in users],
    }
    return claim_from(claim_template(name, asking(count=len(devices))), name) | {"status": status}


def collection_of(item: Mapping[str, Any]) -> str:
    group = "/api/v1" if item["apiVersion"] == "v1" else f"/apis/{item['apiVersion']}"
    within = f"/namespaces/{home}" if (home := item["metadata"].get("namespace")) else ""
    return f"{group}{within}/{item['kind'].lower()}{'es' if item['kind'].endswith('ss') else 's'}"


def store(api: ApiServer, *items: Object) -> None:
    """With their status, and terminating if they have a `deletionTimestamp`."""
    for item in items:
        metadata = {key: value for key, value in item["metadata"].items() if key != "deletionTimestamp"}
        path = f"{collection_of(item)}/{metadata['name']}"
        api.call("POST", collection_of(item), item | {"metadata": metadata})
        if "status" in item and item["kind"] != "Node":
            api.call("PATCH", f"{path}/status", {"status": item["status"]})
        if "deletionTimestamp" in item["metadata"]:
            api.call("DELETE", f"{path}?gracePeriodSeconds=600")


def clear_devices(api: ApiServer, namespaces: Sequence[str] = ("default",)) -> None:
    for namespace in namespaces:
        claims = f"{DRA}/namespaces/{namespace}/resourceclaims"
        for each in api.call("GET", claims)["items"]:
            if each["metadata"].get("finalizers"):
                api.call("PATCH", f"{claims}/{each['metadata']['name']}", {"metadata": {"finalizers": None}})
        api.call("DELETE", claims)
        api.call("DELETE", f"{DRA}/namespaces/{namespace}/resourceclaimtemplates")
    for plural in ("resourceslices", "deviceclasses"):
        api.call("DELETE", f"{DRA}/{plural}")
