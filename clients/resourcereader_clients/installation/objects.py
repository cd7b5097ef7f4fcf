"""What is kept of workloads, of our own pods, and of the agents' Events."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
from resourcereader.model.changes import object_key

SERVER, AGENT, WEBHOOK = "server", "agent", "webhook"
SLICE_CONTROLLER, SLO_CONTROLLER = "slice-controller", "slo-controller"
OURS = "app.kubernetes.io/name=resourcereader"
_COMPONENT, _RELEASE = "app.kubernetes.io/component", "app.kubernetes.io/instance"


@dataclass(frozen=True, slots=True, kw_only=True)
class Program:
    """A pod's first container."""

    image: str
    arguments: tuple[str, ...]

    def flag(self, name: str) -> str | None:
        """Its last value, which is empty for a bare flag. None if it is not given."""
        value = None
        for word, following in zip(self.arguments, (*self.arguments[1:], "-"), strict=False):
            if word == name:
                value = "" if following.startswith("-") else following
            elif word.startswith(f"{name}="):
                value = word.partition("=")[2]
        return value


@dataclass(frozen=True, slots=True, kw_only=True)
class Workload:
    key: str
    uid: str
    namespace: str
    component: str
    release: str
    account: str
    program: Program
    secrets: tuple[str, ...]
    """Those that it mounts."""


@dataclass(frozen=True, slots=True, kw_only=True)
class OurPod:
    key: str
    uid: str
    name: str
    component: str
    node: str
    created: str
    program: Program
    is_ready: bool
    why_not_running: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """A warning that an agent left as an Event."""

    key: str
    uid: str
    time: str
    reason: str
    subject: str
    node: str
    message: str


class _Container(Struct):
    image: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()


class _PodSpec(Struct, rename="camel"):
    containers: list[_Container]
    node_name: str = ""
    service_account_name: str = "default"

    @property
    def program(self) -> Program:
        first = self.containers[0]
        return Program(image=first.image, arguments=first.command + first.args)


class _PodStatus(Struct, rename="camel"):
    phase: str = "Pending"
    conditions: list[dict[str, Any]] = []
    init_container_statuses: list[dict[str, Any]] = []
    container_statuses: list[dict[str, Any]] = []


class _StoredPod(Stored, frozen=True):
    spec: _PodSpec
    status: _PodStatus = msgspec.field(default_factory=_PodStatus)


def _our_pod(raw: bytes) -> OurPod:
    pod = msgspec.json.decode(raw, type=_StoredPod)
    metadata, status = pod.metadata, pod.status
    conditions = {each["type"]: each for each in status.conditions}
    containers = status.init_container_statuses + status.container_statuses
    reasons = (
        "being deleted" if metadata.deletion_timestamp else "",
        *(each.get("state", {}).get("waiting", {}).get("reason") for each in containers),
        "" if pod.spec.node_name else conditions.get("PodScheduled", {}).get("reason"),
        "" if status.phase == "Running" else status.phase,
    )
    return OurPod(
        key=metadata.key,
        uid=metadata.uid,
        name=metadata.name,
        component=metadata.labels.get(_COMPONENT, ""),
        node=pod.spec.node_name,
        created=metadata.creation_timestamp,
        program=pod.spec.program,
        is_ready=conditions.get("Ready", {}).get("status") == "True" and not metadata.deletion_timestamp,
        why_not_running=next(filter(None, reasons), ""),
    )


def _workload(raw: bytes) -> Workload:
    item = msgspec.json.decode(raw)
    metadata, template = msgspec.convert(item, Stored).metadata, item["spec"]["template"]
    spec, volumes = msgspec.convert(template["spec"], _PodSpec), template["spec"].get("volumes", ())
    projected = (source for each in volumes for source in each.get("projected", {}).get("sources", ()))
    secrets = (each["secret"] for each in (*volumes, *projected) if "secret" in each)
    return Workload(
        key=metadata.key,
        uid=metadata.uid,
        namespace=metadata.namespace,
        component=template["metadata"].get("labels", {}).get(_COMPONENT, ""),
        release=metadata.labels.get(_RELEASE, "resourcereader"),
        account=spec.service_account_name,
        program=spec.program,
        secrets=tuple(each.get("secretName") or each["name"] for each in secrets),
    )


def _notice(raw: bytes) -> Notice:
    item = msgspec.json.decode(raw)
    metadata, about = msgspec.convert(item, Stored).metadata, item["involvedObject"]
    return Notice(
        key=metadata.key,
        uid=metadata.uid,
        time=item.get("lastTimestamp") or metadata.creation_timestamp,
        reason=item.get("reason", ""),
        subject=object_key(about.get("namespace", ""), about.get("name", "")),
        node=item["source"].get("host", ""),
        message=item.get("message", ""),
    )


def workloads(plural: str, namespace: str = "", *, labels: str = "", name: str = "") -> Kind[Workload]:
    """Of all namespaces, if none is given."""
    return Kind(
        path=f"/apis/apps/v1/{f'namespaces/{namespace}/' * bool(namespace)}{plural}",
        from_json=_workload,
        label_selector=labels,
        field_selector=f"metadata.name={name}" * bool(name),
    )


def our_pods(namespace: str) -> Kind[OurPod]:
    return Kind(path=f"/api/v1/namespaces/{namespace}/pods", from_json=_our_pod, label_selector=OURS)


NOTICES = Kind(
    path="/api/v1/events", from_json=_notice, field_selector="source=resourcereader-agent,type=Warning"
)
