"""What is kept of a ResourceSlice and of a Tenant."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Amount, Name, camel_case
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
from resourcereader.kube.objects.namespaces import Namespace
from resourcereader.model.errors import InputError
from resourcereader.model.liqo_labels import CAPACITY_LABEL, IDLE, PEER_LABEL
from resourcereader.model.resources import Amounts, units_of

API = "authentication.liqo.io/v1beta1"
POOL_KEY = "resourcereader.io/pool"
"""As an annotation it chooses the pool. Among `status.nodeLabels` it records which one the grant is from."""
REMAINDER_REASON = "RemainingOfferGranted"
MAX_RESOURCES = 100
LIQOS_CLASSES = ("", "default")

_LIQOS_REASON = "ResourceSliceResourcesAccepted"
_ORIGIN_LABEL = "liqo.io/originID"
_CORDON_ANNOTATIONS = ("liqo.io/cordon", "liqo.io/cordon-tenant")
_NO_LIQO = "the CRDs of authentication.liqo.io are not installed; install Liqo 1.0 or later first"


@dataclass(frozen=True, slots=True)
class Grant:
    pool: str
    """Its tag."""
    amounts: Amounts
    is_remainder: bool = False
    is_idle: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class Slice:
    key: str
    uid: str
    version: str
    created: str
    class_name: str
    peer: str
    asked: Amounts
    invalid: str
    """Why the request cannot be read, or empty."""
    chosen_pool: str | None
    authenticated: bool
    cordoned: bool
    deleting: bool
    grant: Grant | None
    """As the status has it, which the consumer can write. See `grant_record.py`."""
    granted_by_liqo: bool
    """As a slice is that has been moved over from Liqo's own class. Nobody has checked that grant."""
    status: Mapping[str, Any]
    """Without the credentials."""
    is_impostor: bool = False
    """It lies in the namespace of another peer than it names."""

    @property
    def bears_our_grant(self) -> bool:
        """Whether its status looks like our work, whatever its class is now."""
        return bool(self.grant and (self.grant.pool or self.grant.is_idle) and not self.granted_by_liqo)

    def checked_against(self, namespaces: Mapping[str, Namespace]) -> "Slice":
        home = namespaces.get(self.key.partition("/")[0])
        return replace(self, is_impostor=True) if home and home.is_of_another(self.peer) else self

    @property
    def condition(self) -> Mapping[str, str]:
        """The one for resources, or an empty one."""
        return _condition(self.status, "Resources")


@dataclass(frozen=True, slots=True)
class Tenant:
    key: str
    uid: str
    peer: str
    condition: str


def name_tag(name: str) -> str:
    """The name if it can stand as a label value and within an object's name, or else a digest of it."""
    fits = re.fullmatch(r"([a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)?", name)
    return name if fits else hashlib.sha256(name.encode(errors="replace")).hexdigest()[:16]


class _SliceSpec(Struct, frozen=True):
    class_name: str = msgspec.field(default="", name="class")
    consumer: str = msgspec.field(default="", name="consumerClusterID")
    resources: Any = {}
    """The consumer writes these, and is told what is wrong with them."""


class _StoredSlice(Stored, frozen=True):
    spec: _SliceSpec = _SliceSpec()
    status: dict[str, Any] = {}


class _TenantSpec(Struct, frozen=True, rename=camel_case("id")):
    cluster_id: str = ""
    tenant_condition: str = "Active"


class _StoredTenant(Stored, frozen=True):
    spec: _TenantSpec = _TenantSpec()


_Request = Annotated[dict[Name, Amount], Meta(max_length=MAX_RESOURCES)]


def resource_slice(item: object) -> Slice:
    stored = msgspec.convert(item, _StoredSlice)
    metadata, spec, annotations = stored.metadata, stored.spec, stored.metadata.annotations
    status = {field: value for field, value in stored.status.items() if field != "authParams"}
    try:
        asked, invalid = units_of(read(_Request, spec.resources)), ""
    except InputError as error:
        asked, invalid = {}, f"spec.resources: {error}"
    return Slice(
        key=metadata.key,
        uid=metadata.uid,
        version=metadata.resource_version,
        created=metadata.creation_timestamp,
        class_name=spec.class_name,
        # The field is what Liqo authenticates. The label is only what the consumer says.
        peer=spec.consumer or metadata.labels.get(_ORIGIN_LABEL, ""),
        asked=asked,
        invalid=invalid,
        chosen_pool=annotations.get(POOL_KEY),
        authenticated=_condition(status, "Authentication").get("status") == "Accepted",
        cordoned=any(annotations.get(key, "0") not in ("false", "False", "0") for key in _CORDON_ANNOTATIONS),
        deleting=metadata.deletion_timestamp is not None,
        grant=_grant(status),
        granted_by_liqo=_condition(status, "Resources").get("reason") == _LIQOS_REASON,
        status=status,
    )


def _grant(status: Mapping[str, Any]) -> Grant | None:
    if (condition := _condition(status, "Resources")).get("status") != "Accepted":
        return None
    return Grant(
        status.get("nodeLabels", {}).get(POOL_KEY, ""),
        amounts_in(status.get("resources", {})),
        is_remainder=condition.get("reason") == REMAINDER_REASON,
        is_idle=status.get("nodeSelector", {}).get(CAPACITY_LABEL) == IDLE,
    )


def _condition(status: Mapping[str, Any], kind: str) -> Mapping[str, str]:
    return next((each for each in status.get("conditions", ()) if each.get("type") == kind), {})


def amounts_in(written: object) -> Amounts:
    """Nothing if it makes no sense, or a forger could put its slice beyond the controller's reach."""
    try:
        return units_of(read(dict[Name, Amount], written))
    except InputError:
        return {}


def _tenant(raw: bytes) -> Tenant:
    stored = msgspec.json.decode(raw, type=_StoredTenant)
    metadata, spec = stored.metadata, stored.spec
    peer = spec.cluster_id or metadata.labels.get(PEER_LABEL, "")
    return Tenant(metadata.key, metadata.uid, peer, spec.tenant_condition)


SLICES = Kind(
    path=f"/apis/{API}/resourceslices",
    from_json=lambda raw: resource_slice(msgspec.json.decode(raw)),
    label_selector=f"{_ORIGIN_LABEL},liqo.io/replicated=true",
    if_missing=_NO_LIQO,
)
TENANTS = Kind(path=f"/apis/{API}/tenants", from_json=_tenant, if_missing=_NO_LIQO)
