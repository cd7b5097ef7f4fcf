"""What the agent keeps of its node and its pods."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import msgspec

from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.nodes_and_pods import node_record
from resourcereader.kube.objects.pod_requests import effective_request, nanos_of
from resourcereader.model.changes import object_key
from resourcereader.model.quantity import MAX_INT64
from resourcereader.model.reports import AGENT_LABEL, EVICTING_TAINT
from resourcereader.model.resources import (
    CPU,
    HUGEPAGES_PREFIX,
    MEMORY,
    Amounts,
    scheduler_units,
)
from resourcereader.wire.kubernetes_pb2 import Container, Node, Pod
from resourcereader_agent.model.roles import MIRROR_ANNOTATION, Role, role_of

CONFIG_MAP = "volcano-agent-configuration"
CONFIG_KEY = "colocation-config"

_BULKY_ANNOTATION = "kubectl.kubernetes.io/last-applied-configuration"
_DEFAULT_GRACE_SECONDS = 30
# Past this, the API server's sum overflows, and the deletion's timestamp can be any time at all.
_LONGEST_GRACE_SECONDS = MAX_INT64 // 10**9


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentNode:
    key: str
    uid: str
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    allocatable: Amounts
    tainted: bool
    """With the evicting taint."""
    capacity: Amounts
    """CPU, and the memory outside huge pages, which usage leaves out too."""

    @property
    def marked(self) -> bool:
        return self.labels.get(AGENT_LABEL) == "true"


@dataclass(frozen=True, slots=True, kw_only=True)
class AgentContainer:
    name: str
    requests: Amounts
    limits: Amounts
    runs_first: bool
    """An init container that is not a sidecar."""
    ended: bool


@dataclass(frozen=True, kw_only=True)
class AgentPod:
    """A pod that is bound to this node and has not finished."""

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
    containers: tuple[AgentContainer, ...] = ()
    phase: str = ""
    resizing: bool = False
    has_running_container: bool = False
    dropped_its_mark: bool = False
    """It is a peer's, and was a borrower when it was first seen."""
    addresses: tuple[str, ...] = ()
    """Its own. A pod on the host's network has none."""

    @property
    def key(self) -> str:
        return object_key(self.namespace, self.name)

    @cached_property
    def role(self) -> Role:
        return role_of(self)

    @property
    def qos_level(self) -> int:
        return self.role.qos_level

    @property
    def is_borrower(self) -> bool:
        return self.role.is_borrower

    @property
    def claimed_hash(self) -> str:
        """A static pod runs under the kubelet's hash, which its mirror names. Anybody can claim one."""
        return self.annotations.get(MIRROR_ANNOTATION, "")

    @property
    def is_admitted(self) -> bool:
        """The kubelet has taken it on. Only the kubelet writes a pod's status."""
        return self.phase == "Running" or bool(self.container_ids)


def agent_node(raw: bytes) -> AgentNode:
    item = msgspec.json.decode(raw)
    node = fill(Node(), item)
    record = node_record(node)
    capacity = {**record.allocatable, **_amounts(node.status.capacity)}
    huge = sum(units for name, units in capacity.items() if name.startswith(HUGEPAGES_PREFIX))
    return AgentNode(
        key=record.key,
        uid=record.uid,
        labels=record.labels,
        annotations=_annotations(item),
        allocatable=record.allocatable,
        tainted=any(taint.key == EVICTING_TAINT for taint in record.taints),
        capacity={CPU: capacity.get(CPU, 0), MEMORY: max(0, capacity.get(MEMORY, 0) - huge)},
    )


def agent_pod(raw: bytes) -> AgentPod:
    item = msgspec.json.decode(raw)
    pod = fill(Pod(), item)
    spec, status = item.get("spec", {}), item.get("status", {})
    containers = [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]
    conditions = {each.get("type") for each in status.get("conditions", ()) if each.get("status") == "True"}
    ended = {each["name"] for each in containers if "terminated" in each.get("state", {})}
    return AgentPod(
        name=pod.metadata.name,
        namespace=pod.metadata.namespace,
        uid=pod.metadata.uid,
        labels=dict(pod.metadata.labels),
        annotations=_annotations(item),
        requests=effective_request(pod),
        qos_class=status.get("qosClass", ""),
        priority=spec.get("priority", 0),
        ready="Ready" in conditions,
        container_ids={each["name"]: each["containerID"] for each in containers if each.get("containerID")},
        grace_seconds=spec.get("terminationGracePeriodSeconds", _DEFAULT_GRACE_SECONDS),
        deleted_by=_end_of_grace(item["metadata"]),
        containers=(
            *(
                _container(each, ended, runs_first=each.restartPolicy != "Always")
                for each in pod.spec.initContainers
            ),
            *(_container(each, ended, runs_first=False) for each in pod.spec.containers),
        ),
        phase=pod.status.phase,
        resizing="PodResizeInProgress" in conditions or status.get("resize") == "InProgress",
        has_running_container=any("running" in each.get("state", {}) for each in containers),
        addresses=() if spec.get("hostNetwork") else tuple(each["ip"] for each in status.get("podIPs", ())),
    )


def _end_of_grace(metadata: Mapping[str, Any]) -> float | None:
    if not (written := metadata.get("deletionTimestamp")):
        return None
    if (metadata.get("deletionGracePeriodSeconds") or 0) > _LONGEST_GRACE_SECONDS:
        return _LONGEST_GRACE_SECONDS
    return datetime.fromisoformat(written).timestamp()


def _container(container: Container, ended: set[str], *, runs_first: bool) -> AgentContainer:
    return AgentContainer(
        name=container.name,
        requests=_amounts(container.resources.requests),
        limits=_amounts(container.resources.limits),
        runs_first=runs_first,
        ended=container.name in ended,
    )


def _amounts(quantities: Any) -> Amounts:
    return {name: scheduler_units(name, nanos) for name, nanos in nanos_of(quantities).items()}


def _annotations(item: Any) -> dict[str, str]:
    return {
        key: value
        for key, value in item["metadata"].get("annotations", {}).items()
        if key != _BULKY_ANNOTATION
    }
