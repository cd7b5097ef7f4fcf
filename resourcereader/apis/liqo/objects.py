"""What is kept of a ResourceSlice and of a Tenant."""

import hashlib
import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from resourcereader.documents.fields import as_text, mapping_of
from resourcereader.kube.cache.kind import Kind
from resourcereader.model.changes import object_key
from resourcereader.model.errors import InputError
from resourcereader.model.resources import Amounts, parse_amount, units_of

API = "authentication.liqo.io/v1beta1"
POOL_KEY = "resourcereader.io/pool"
"""As an annotation it chooses the pool. Among `status.nodeLabels` it records which one the grant is from."""
REMAINDER_REASON = "RemainingOfferGranted"
MAX_RESOURCES = 100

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
    status: Mapping[str, Any]
    """Without the credentials."""

    @property
    def granted_by_liqo(self) -> bool:
        """As a slice is that has been moved over from Liqo's own class. Nobody has checked that grant."""
        return self.condition.get("reason") == _LIQOS_REASON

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


def resource_slice(item: Any) -> Slice:
    metadata, spec = item["metadata"], item.get("spec", {})
    annotations = metadata.get("annotations", {})
    status = {field: value for field, value in item.get("status", {}).items() if field != "authParams"}
    try:
        asked, invalid = amounts_in(spec.get("resources", {}), limit=MAX_RESOURCES), ""
    except InputError as error:
        asked, invalid = {}, f"spec.resources: {error}"
    return Slice(
        key=object_key(metadata["namespace"], metadata["name"]),
        uid=metadata["uid"],
        version=metadata["resourceVersion"],
        created=metadata["creationTimestamp"],
        class_name=as_text(spec.get("class", "")),
        # The field is what Liqo authenticates. The label is only what the consumer says.
        peer=as_text(spec.get("consumerClusterID") or metadata.get("labels", {}).get(_ORIGIN_LABEL, "")),
        asked=asked,
        invalid=invalid,
        chosen_pool=annotations.get(POOL_KEY),
        authenticated=_condition(status, "Authentication").get("status") == "Accepted",
        cordoned=any(annotations.get(key, "0") not in ("false", "False", "0") for key in _CORDON_ANNOTATIONS),
        deleting="deletionTimestamp" in metadata,
        grant=_grant(status),
        status=status,
    )


def _grant(status: Mapping[str, Any]) -> Grant | None:
    if (condition := _condition(status, "Resources")).get("status") != "Accepted":
        return None
    amounts = amounts_in(status.get("resources", {}))
    return Grant(
        status.get("nodeLabels", {}).get(POOL_KEY, ""), amounts, condition.get("reason") == REMAINDER_REASON
    )


def _condition(status: Mapping[str, Any], kind: str) -> Mapping[str, str]:
    return next((each for each in status.get("conditions", ()) if each.get("type") == kind), {})


def amounts_in(written: object, limit: int = sys.maxsize) -> Amounts:
    return units_of(mapping_of(lambda text: parse_amount(as_text(text)), limit=limit)(written))


def _tenant(raw: bytes) -> Tenant:
    item = msgspec.json.decode(raw)
    metadata, spec = item["metadata"], item.get("spec", {})
    return Tenant(
        object_key(metadata.get("namespace", ""), metadata["name"]),
        metadata["uid"],
        as_text(spec.get("clusterID") or metadata.get("labels", {}).get("liqo.io/remote-cluster-id", "")),
        as_text(spec.get("tenantCondition", "Active")),
    )


SLICES = Kind(
    path=f"/apis/{API}/resourceslices",
    from_json=lambda raw: resource_slice(msgspec.json.decode(raw)),
    label_selector=f"{_ORIGIN_LABEL},liqo.io/replicated=true",
    if_missing=_NO_LIQO,
)
TENANTS = Kind(path=f"/apis/{API}/tenants", from_json=_tenant, if_missing=_NO_LIQO)
