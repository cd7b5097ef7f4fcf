"""What Liqo's virtual kubelet leaves of a pod's spec, as far as that bears on placement."""

from collections.abc import Mapping
from typing import Any

ANTI_AFFINITY_ANNOTATION = "liqo.io/anti-affinity-preset"
RUNTIME_ANNOTATION = "liqo.io/remote-runtime-class-name"
_LABELS_ANNOTATION = "liqo.io/anti-affinity-labels"
ANNOTATIONS = (ANTI_AFFINITY_ANNOTATION, RUNTIME_ANNOTATION, _LABELS_ANNOTATION)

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
_OF_ONE_REVISION = ("controller-revision-hash", "pod-template-hash", "statefulset.kubernetes.io/pod-name")


def delivered(
    spec: Mapping[str, Any], annotations: Mapping[str, Any], labels: Mapping[str, str]
) -> dict[str, Any]:
    kept = {key: value for key, value in spec.items() if key not in _DROPPED}
    preset, written = annotations.get(ANTI_AFFINITY_ANNOTATION), spec.get("affinity") or {}
    if preset == "hard":
        listed = str(annotations.get(_LABELS_ANNOTATION) or "")
        keys = labels.keys() & listed.split(",") if listed else labels.keys() - _OF_ONE_REVISION
        term = {
            "topologyKey": "kubernetes.io/hostname",
            "labelSelector": {"matchLabels": {key: labels[key] for key in keys}},
        }
        kept["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
    elif preset == "propagate" and "podAntiAffinity" in written:
        kept["affinity"] = {"podAntiAffinity": written["podAntiAffinity"]}
    if runtime := annotations.get(RUNTIME_ANNOTATION):
        kept["runtimeClassName"] = runtime
    elif kept.get("runtimeClassName") == _LIQOS_RUNTIME:
        del kept["runtimeClassName"]
    return kept


def dropped(spec: Mapping[str, Any], kept: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(key for key in _DROPPED if spec.get(key) and spec[key] != kept.get(key))
