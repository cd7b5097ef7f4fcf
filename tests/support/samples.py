"""Valid input that uses every branch of its parser, and input that is built to exhaust one."""

from lab.objects import container, node, pod
from resourcereader.apis.nodeslo.spec import SloSpec
from resourcereader.documents.typed.schema import schema_of
from resourcereader_agent.config.volcano import DEFAULTS

ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1},' * 9}]\n" for n in range(1, 30))
ALIAS_TOWER = "a0: &a0 x\n" + "".join(f"a{n}: &a{n} {'{a: ' * 50}*a{n - 1}{'}' * 50}\n" for n in range(1, 41))
"""No line is nested deeply, yet `*a40` is."""


def stored(item, **metadata):
    common = {"name": "a", "namespace": "default", "uid": "1", "resourceVersion": "7"}
    common |= {"creationTimestamp": "2025-01-01T00:00:00Z", "annotations": {"note": "x"}}
    return item | {"metadata": common | item.get("metadata", {}) | metadata}


def _filled(schema):
    """A value for every field of a NodeSLO's schema, but for pairs and for classes that are alike."""
    left_out = ("lsrClass", "lsClass", "systemClass", "cgroupRoot", "strategy")
    if "properties" in schema:
        return {
            key: _filled(member)
            for key, member in schema["properties"].items()
            if key not in left_out and not ("Percent" in key and ("Evict" in key or "catRange" in key))
        }
    if "items" in schema:
        return [_filled(schema["items"])]
    samples = {
        "object": {"PLACE_LAG": True},
        "integer": schema.get("minimum", 0),
        "boolean": True,
        None: "1G",
    }
    return samples.get(schema.get("type"), "")


SELECTOR = {
    "matchLabels": {"zone": "x"},
    "matchExpressions": [
        {"key": "size", "operator": "NotIn", "values": ["1"]},
        {"key": "zone", "operator": "Exists"},
    ],
}
LABELS = {"zone": "x", "size": "2"}
TOLERATIONS = [{"key": "k", "operator": "Equal", "value": "v", "effect": "NoSchedule"}]
NODE = stored(node(labels=LABELS, unschedulable=True, taints=[{"key": "k", "effect": "NoSchedule"}]))
POD = stored(
    pod(
        requests={"cpu": "1500m", "hugepages-2Mi": "2Mi"},
        origin="rome",
        init=[container("side", {"memory": "1Gi"}, restartPolicy="Always")],
        overhead={"cpu": "1"},
        resources={"limits": {"memory": "4Gi"}},
        priority=1,
        status={
            "phase": "Running",
            "conditions": [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}],
            "containerStatuses": [
                container("app", {"cpu": "1"}, containerID="containerd://1", state={"terminated": {}})
            ],
        },
    ),
    deletionTimestamp="2025-01-01T00:00:30Z",
)
_PLACED = {
    "containers": [container("app", {"cpu": "1"}, ports=[{"hostPort": 80}])],
    "nodeSelector": LABELS,
    "tolerations": TOLERATIONS,
    "affinity": {
        "nodeAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": {
                "nodeSelectorTerms": [{"matchExpressions": SELECTOR["matchExpressions"]}]
            }
        }
    },
    "volumes": [{"name": "data", "nfs": {}}],
    "topologySpreadConstraints": [{"whenUnsatisfiable": "DoNotSchedule"}],
}
DEPLOYMENT = {"kind": "Deployment", "metadata": {"name": "a"}, "spec": {"template": {"spec": _PLACED}}}
SLO_SPEC = _filled(schema_of(SloSpec, for_api_server=True)) | {"extensions": {"Object": {"plugin": 1}}}
SLICE = stored(
    {
        "spec": {"class": "exact", "consumerClusterID": "rome", "resources": {"cpu": "1"}},
        "status": {
            "conditions": [{"type": kind, "status": "Accepted"} for kind in ("Authentication", "Resources")],
            "resources": {"cpu": "1"},
            "nodeLabels": {"resourcereader.io/pool": "gpu"},
        },
    }
)
POLICY = {
    "share": 80,
    "divide": True,
    "unknownPeers": "deny",
    "resources": {"nvidia.com/gpu": {"share": "100%"}},
    "pools": [
        {"name": "gpu", "nodeSelector": SELECTOR, "tolerations": TOLERATIONS, "reserve": {"cpu": "4"}},
        {"prefix": "fixed", "fixed": {"memory": "1Gi"}, "share": 1.5},
        {"upstream": "127.0.0.1:1", "tls": {"ca": "ca.crt", "serverName": "up"}},
    ],
    "peers": [{"id": "oslo", "share": 50, "weight": 2, "pools": ["gpu"], "max": {"memory": "40Gi"}}],
}
VOLCANO = {
    "globalConfig": {**DEFAULTS, "pluginConfig": {"level": 1}},
    "nodesConfig": [{"selector": SELECTOR, "evictingConfig": {"evictingCPUHighWatermark": 90}}],
}
