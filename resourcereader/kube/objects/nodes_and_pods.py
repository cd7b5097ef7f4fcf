"""Cuts nodes and pods down to the records that the ledger keeps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from sys import intern

import msgspec

from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.pod_requests import effective_request, nanos_of
from resourcereader.model.changes import object_key
from resourcereader.model.liqo_labels import NODE_TYPE_LABEL, VIRTUAL_NODE, origin_of
from resourcereader.model.records import NodeRecord, PodRecord, Taint
from resourcereader.model.resources import Amounts, scheduler_units
from resourcereader.wire.kubernetes_pb2 import Node, Pod

_FINISHED = ("Succeeded", "Failed")
_REPELLING_EFFECTS = ("NoSchedule", "NoExecute")
_SCALE_DOWN_TAINTS = (
    "DeletionCandidateOfClusterAutoscaler",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
)
_MAX_CACHED_SHAPE_BYTES = 4096


def is_virtual(node_labels: Mapping[str, str]) -> bool:
    return node_labels.get(NODE_TYPE_LABEL) == VIRTUAL_NODE


def node_record(node: Node) -> NodeRecord:
    labels = {intern(key): intern(value) for key, value in node.metadata.labels.items()}
    # The API server makes the same substitution.
    allocatable = nanos_of(node.status.allocatable or node.status.capacity)
    taints = (taint for taint in node.spec.taints if taint.effect in _REPELLING_EFFECTS)
    return NodeRecord(
        key=intern(node.metadata.name),
        uid=node.metadata.uid,
        labels=labels,
        allocatable={intern(name): scheduler_units(name, nanos) for name, nanos in allocatable.items()},
        ready=any(each.type == "Ready" and each.status.lower() == "true" for each in node.status.conditions),
        cordoned=node.spec.unschedulable,
        taints=tuple(Taint(taint.key, taint.value, taint.effect) for taint in taints),
        virtual=is_virtual(labels),
        is_leaving=any(taint.key in _SCALE_DOWN_TAINTS for taint in node.spec.taints),
    )


def pod_record(pod: Pod) -> PodRecord:
    """Takes `pod` apart in the process."""
    metadata, spec = pod.metadata, pod.spec
    key, uid, node = object_key(metadata.namespace, metadata.name), metadata.uid, spec.nodeName
    if not node or pod.status.phase in _FINISHED:
        return PodRecord(key, uid, "", "", {})
    peer = origin_of(metadata.labels)

    # What is left is the same for all replicas of a workload, so their request is worked out once.
    pod.ClearField("metadata")
    spec.ClearField("nodeName")
    pod.DiscardUnknownFields()
    shape = pod.SerializeToString()
    held = _request_of_shape(shape) if len(shape) <= _MAX_CACHED_SHAPE_BYTES else effective_request(pod)
    return PodRecord(key, uid, intern(node), intern(peer), held)


@lru_cache(maxsize=2048)
def _request_of_shape(shape: bytes) -> Amounts:
    return {intern(name): units for name, units in effective_request(Pod.FromString(shape)).items()}


NODES = Kind(
    path="/api/v1/nodes",
    from_json=lambda raw: node_record(fill(Node(), msgspec.json.decode(raw))),
    from_protobuf=lambda raw: node_record(Node.FromString(raw)),
    # It may have been cordoned, so nothing more is offered there. Peers' pods on it still count.
    if_unreadable=lambda last: replace(last, ready=False),
)
PODS = Kind(
    path="/api/v1/pods",
    from_json=lambda raw: pod_record(fill(Pod(), msgspec.json.decode(raw))),
    from_protobuf=lambda raw: pod_record(Pod.FromString(raw)),
    field_selector="spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed",
)
