"""What is kept of the four kinds of Dynamic Resource Allocation."""

import zlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from sys import intern
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from resourcereader.documents.typed.reader import read
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
from resourcereader.kube.objects.pod_spec import NodeSelector, Term
from resourcereader.model.changes import T

API_VERSIONS = ("resource.k8s.io/v1", "resource.k8s.io/v1beta2")
_ABSENT = "this cluster has no resource.k8s.io/v1, which Kubernetes serves from 1.34"
# The API server drops each of these unless its feature is on.
_BEYOND_US = ("consumesCounters", "allowMultipleAllocations", "nodeName", "nodeSelector", "allNodes")

DeviceId = tuple[str, str, str]
"""The driver, the pool and the name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class DeviceSlice:
    """A set of its devices is an integer with one bit for each."""

    key: str
    uid: str
    driver: str
    pool: str
    generation: int
    node: str
    """Empty if several nodes share the devices."""
    reach: tuple[Term, ...] | None
    """Which nodes those are. None for all."""
    names: tuple[str, ...]
    unusual: int
    """Those that are tainted, partitioned, shared by capacity, or have nodes of their own."""
    packed: bytes
    """Their attributes and capacities. They are much alike and seldom read, so they are compressed."""
    verdicts: dict[str, tuple[int, int]] = field(default_factory=dict, compare=False)
    """By expression: those that match, and those on which it fails."""

    def descriptions(self) -> list[tuple[Mapping[str, Any], Mapping[str, Any]]]:
        return list(map(tuple, msgspec.json.decode(zlib.decompress(self.packed))))


@dataclass(frozen=True, slots=True)
class DeviceClass:
    key: str
    uid: str
    selectors: tuple[str, ...]


class DeviceRequest(NamedTuple):
    class_name: str
    selectors: tuple[str, ...]
    count_or_all: int | None
    """None for all that the node has."""
    is_admin: bool


@dataclass(frozen=True, slots=True)
class ClaimTemplate:
    key: str
    uid: str
    requests: tuple[tuple[DeviceRequest, ...], ...]
    """For each, its alternatives."""
    has_constraints: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Claim:
    key: str
    uid: str
    is_allocated: bool
    is_deleted: bool
    taken: tuple[DeviceId, ...]
    reach: tuple[Term, ...] | None
    users: tuple[str, ...]
    """The keys of the pods that it is reserved for."""


class _Selector(Struct):
    cel: dict[str, str]


class _Asking(Struct, rename="camel"):
    device_class_name: str = ""
    selectors: list[_Selector] = []
    allocation_mode: str = "ExactCount"
    count: int = 1
    admin_access: bool = False

    def meaning(self) -> DeviceRequest:
        count = None if self.allocation_mode == "All" else max(1, self.count)
        return DeviceRequest(self.device_class_name, _expressions(self.selectors), count, self.admin_access)


class _Request(Struct, rename="camel"):
    exactly: _Asking | None = None
    first_available: list[_Asking] = []


class _Wanted(Struct):
    requests: list[_Request] | None = None
    constraints: list[Any] = []


class _ClaimSpec(Struct):
    devices: _Wanted = msgspec.field(default_factory=_Wanted)


class _TemplateSpec(Struct):
    spec: _ClaimSpec


class _StoredTemplate(Stored, frozen=True):
    spec: _TemplateSpec


class _ClassSpec(Struct):
    selectors: list[_Selector] = []


class _StoredClass(Stored, frozen=True):
    spec: _ClassSpec = msgspec.field(default_factory=_ClassSpec)


class _Pool(Struct):
    name: str
    generation: int = 0


class _SliceSpec(Struct, rename="camel"):
    driver: str
    pool: _Pool
    node_name: str = ""
    node_selector: Any = None
    devices: list[dict[str, Any]] | None = None


class _StoredSlice(Stored, frozen=True):
    spec: _SliceSpec


class _Result(Struct, rename="camel"):
    driver: str
    pool: str
    device: str
    admin_access: bool = False


class _Results(Struct):
    results: list[_Result] = []


class _Allocation(Struct, rename="camel"):
    devices: _Results = msgspec.field(default_factory=_Results)
    node_selector: Any = None


class _ClaimStatus(Struct, rename="camel"):
    allocation: _Allocation | None = None
    reserved_for: list[dict[str, str]] = []


class _StoredClaim(Stored, frozen=True):
    status: _ClaimStatus = msgspec.field(default_factory=_ClaimStatus)


def _expressions(selectors: list[_Selector]) -> tuple[str, ...]:
    return tuple(each.cel.get("expression", "") for each in selectors)


def _reach(selector: object) -> tuple[Term, ...] | None:
    return None if selector is None else read(NodeSelector, selector).terms


def _in_a_namespace(stored: Stored) -> str:
    return f"{stored.metadata.namespace or 'default'}/{stored.metadata.name}"


def _is_unusual(device: Mapping[str, Any]) -> bool:
    is_tainted = any(each.get("effect") != "None" for each in device.get("taints") or ())
    return is_tainted or any(map(device.get, _BEYOND_US))


def device_slice(item: object) -> DeviceSlice:
    stored = msgspec.convert(item, _StoredSlice, strict=False)
    spec, devices = stored.spec, stored.spec.devices or []
    described = [(each.get("attributes") or {}, each.get("capacity") or {}) for each in devices]
    return DeviceSlice(
        key=stored.metadata.name,
        uid=stored.metadata.uid,
        driver=intern(spec.driver),
        pool=spec.pool.name,
        generation=spec.pool.generation,
        node=intern(spec.node_name),
        reach=_reach(spec.node_selector),
        names=tuple(intern(each["name"]) for each in devices),
        unusual=sum(_is_unusual(each) << at for at, each in enumerate(devices)),
        packed=zlib.compress(msgspec.json.encode(described, enc_hook=str), 1),
    )


def device_class(item: object) -> DeviceClass:
    stored = msgspec.convert(item, _StoredClass, strict=False)
    return DeviceClass(stored.metadata.name, stored.metadata.uid, _expressions(stored.spec.selectors))


def claim_template(item: object) -> ClaimTemplate:
    stored = msgspec.convert(item, _StoredTemplate, strict=False)
    wanted = stored.spec.spec.devices
    requests = tuple(
        tuple(asking.meaning() for asking in ([each.exactly] if each.exactly else each.first_available))
        for each in wanted.requests or ()
    )
    return ClaimTemplate(_in_a_namespace(stored), stored.metadata.uid, requests, bool(wanted.constraints))


def claim(item: object) -> Claim:
    stored = msgspec.convert(item, _StoredClaim, strict=False)
    allocation, home = stored.status.allocation, stored.metadata.namespace or "default"
    results = allocation.devices.results if allocation else ()
    return Claim(
        key=_in_a_namespace(stored),
        uid=stored.metadata.uid,
        is_allocated=allocation is not None,
        is_deleted=stored.metadata.deletion_timestamp is not None,
        taken=tuple(
            (intern(each.driver), each.pool, intern(each.device)) for each in results if not each.admin_access
        ),
        reach=_reach(allocation.node_selector) if allocation else None,
        users=tuple(f"{home}/{each.get('name')}" for each in stored.status.reserved_for),
    )


def _kind(plural: str, convert: Callable[[object], T]) -> Kind[T]:
    path = f"/apis/{API_VERSIONS[0]}/{plural}"
    return Kind(path=path, from_json=lambda raw: convert(msgspec.json.decode(raw)), if_missing=_ABSENT)


DEVICE_SLICES = _kind("resourceslices", device_slice)
DEVICE_CLASSES = _kind("deviceclasses", device_class)
CLAIMS = _kind("resourceclaims", claim)
CLAIM_TEMPLATES = _kind("resourceclaimtemplates", claim_template)
