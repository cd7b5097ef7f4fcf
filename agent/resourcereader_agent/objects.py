"""What the agent keeps of its node, its pods and its ConfigMap."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec

from resourcereader.changes import object_key
from resourcereader.kube.json_objects import fill
from resourcereader.kube.nodes_and_pods import node_record
from resourcereader.kube.pod_requests import effective_request
from resourcereader.live_reports import AGENT_LABEL
from resourcereader.resources import BATCH_OVERLAPS, Amounts
from resourcereader.wire.kubernetes_pb2 import Node, Pod

EVICTING_TAINT = "volcano.sh/offline-job-evicting"
CONFIG_MAP = "volcano-agent-configuration"
CONFIG_KEY = "colocation-config"

_QOS_LEVELS = {"LC": 2, "HLS": 2, "LS": 1, "BE": -1}
_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000
_MIRROR_ANNOTATION = "kubernetes.io/config.mirror"
_BULKY_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
_DEFAULT_GRACE_SECONDS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentNode:
    key: str
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    allocatable: Amounts
    tainted: bool
    """With the evicting taint."""

    @property
    def marked(self) -> bool:
        return self.labels.get(AGENT_LABEL) == "true"


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentPod:
    name: str
    namespace: str
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    requests: Amounts
    """The effective request, in millicores and bytes."""
    qos_class: str
    """Kubernetes' own: Guaranteed, Burstable or BestEffort."""
    priority: int
    ready: bool
    container_ids: Mapping[str, str]
    """By name, such as `containerd://0a1b`, once the container has started."""
    grace_seconds: int
    deleted_by: float | None
    """If the pod is terminating, when its grace period ends, in seconds since the epoch."""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @property
    def qos_level(self) -> int:
        """Volcano's: below 0 is offline."""
        return _QOS_LEVELS.get(self.annotations.get("volcano.sh/qos-level", ""), 0)

    @property
    def is_borrower(self) -> bool:
        marked = self.qos_level < 0 or self.labels.get("koordinator.sh/qosClass") == "BE"
        return marked or not self.requests.keys().isdisjoint(BATCH_OVERLAPS)

    @property
    def is_critical(self) -> bool:
        is_static = (
            _MIRROR_ANNOTATION in self.annotations
            or self.annotations.get("kubernetes.io/config.source", "api") != "api"
        )
        return is_static or self.priority >= _SYSTEM_CRITICAL_PRIORITY

    @property
    def cgroup_id(self) -> str:
        """A static pod runs under the kubelet's hash, not under its mirror's UID."""
        return self.annotations.get(_MIRROR_ANNOTATION) or self.uid


def agent_node(raw: bytes) -> AgentNode:
    item = msgspec.json.decode(raw)
    record = node_record(fill(Node(), item))
    return AgentNode(
        key=record.key,
        uid=record.uid,
        labels=record.labels,
        annotations=_annotations(item),
        allocatable=record.allocatable,
        tainted=any(taint.key == EVICTING_TAINT for taint in record.taints),
    )


def agent_pod(raw: bytes) -> AgentPod:
    item = msgspec.json.decode(raw)
    pod = fill(Pod(), item)
    spec, status, deleted_by = (
        item.get("spec", {}),
        item.get("status", {}),
        item["metadata"].get("deletionTimestamp"),
    )
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    return AgentPod(
        name=pod.metadata.name,
        namespace=pod.metadata.namespace,
        uid=pod.metadata.uid,
        labels=dict(pod.metadata.labels),
        annotations=_annotations(item),
        requests=effective_request(pod),
        qos_class=status.get("qosClass", ""),
        priority=spec.get("priority", 0),
        ready=any(
            each.get("type") == "Ready" and each.get("status") == "True"
            for each in status.get("conditions", ())
        ),
        container_ids={each["name"]: each["containerID"] for each in containers if each.get("containerID")},
        grace_seconds=spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS),
        deleted_by=datetime.fromisoformat(deleted_by).timestamp() if deleted_by else None,
    )


def _annotations(item: Any) -> dict[str, str]:
    return {
        key: value
        for key, value in item["metadata"].get("annotations", {}).items()
        if key != _BULKY_ANNOTATION
    }
