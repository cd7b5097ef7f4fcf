"""Cuts nodes and pods down to the records that the ledger keeps."""

from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from sys import intern

import msgspec

from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.pod_requests import effective_request, nanos_of
from resourcereader.kube.objects.pod_rules import host_ports, repelling_terms
from resourcereader.model.changes import object_key
from resourcereader.model.liqo_labels import NODE_TYPE_LABEL, VIRTUAL_NODE, origin_of
from resourcereader.model.pod_rules import HostPort, Identity, PodTerm
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import DEVICE_CLASS_PREFIX, Amounts, scheduler_units
from resourcereader.model.selectors import Taint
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
_Rules = tuple[HostPort | PodTerm, ...]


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

    # What is left is the same for all replicas of a workload, so it is worked out once.
    metadata.ClearField("name")
    metadata.ClearField("uid")
    spec.ClearField("nodeName")
    pod.DiscardUnknownFields()
    shape = pod.SerializeToString()
    return PodRecord(
        key, uid, intern(node), *(_shared if len(shape) <= _MAX_CACHED_SHAPE_BYTES else _of_shape)(shape)
    )


def _of_shape(shape: bytes) -> tuple[str, Amounts, str, _Rules]:
    pod = Pod.FromString(shape)
    metadata, labels = pod.metadata, dict(pod.metadata.labels)
    identity = Identity(metadata.namespace or "default", metadata.HasField("deletionTimestamp"), labels)
    # The pods of a StatefulSet or a Job differ in their labels alone.
    pod.ClearField("metadata")
    body = pod.SerializeToString()
    held, rules = (_shared_body if len(body) <= _MAX_CACHED_SHAPE_BYTES else _of_body)(
        body, identity.namespace
    )
    return intern(origin_of(labels)), held, identity.packed(), rules


def _of_body(body: bytes, namespace: str) -> tuple[Amounts, _Rules]:
    pod = Pod.FromString(body)
    # A pod that asks for a class by this name gets a claim, and that is what is counted.
    request = effective_request(pod).items()
    held = {intern(name): units for name, units in request if not name.startswith(DEVICE_CLASS_PREFIX)}
    return held, (*host_ports(pod.spec), *repelling_terms(pod.spec, namespace))


_shared, _shared_body = lru_cache(maxsize=2048)(_of_shape), lru_cache(maxsize=2048)(_of_body)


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
