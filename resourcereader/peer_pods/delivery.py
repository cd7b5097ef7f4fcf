"""What Liqo's virtual kubelet leaves of a pod's spec, as far as that bears on placement."""

from collections.abc import Mapping
from typing import Any

ANTI_AFFINITY_ANNOTATION = "liqo.io/anti-affinity-preset"
RUNTIME_ANNOTATION = "liqo.io/remote-runtime-class-name"

_DROPPED = (
    "affinity",
    "hostNetwork",
    "nodeName",
    "nodeSelector",
    "overhead",
    "priorityClassName",
    "resourceClaims",
    "resources",
    "schedulerName",
    "schedulingGates",
)
_LIQOS_RUNTIME = "liqo"
_ONE_A_NODE = {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "kubernetes.io/hostname"}]}


def delivered(spec: Mapping[str, Any], annotations: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: value for key, value in spec.items() if key not in _DROPPED}
    preset, written = annotations.get(ANTI_AFFINITY_ANNOTATION), spec.get("affinity") or {}
    if preset == "hard":
        kept["affinity"] = {"podAntiAffinity": _ONE_A_NODE}
    elif preset == "propagate" and "podAntiAffinity" in written:
        kept["affinity"] = {"podAntiAffinity": written["podAntiAffinity"]}
    if runtime := annotations.get(RUNTIME_ANNOTATION):
        kept["runtimeClassName"] = runtime
    elif kept.get("runtimeClassName") == _LIQOS_RUNTIME:
        del kept["runtimeClassName"]
    return kept


def dropped(spec: Mapping[str, Any], kept: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(key for key in _DROPPED if spec.get(key) and spec[key] != kept.get(key))
