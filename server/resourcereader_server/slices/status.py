"""The part of a slice's status that a class controller owns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from resourcereader.apis.liqo.objects import MAX_RESOURCES, POOL_KEY, Slice, amounts_in
from resourcereader.documents.merge import merge_patch
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
from resourcereader.model.liqo_labels import CAPACITY_LABEL, IDLE
from resourcereader.model.resources import Amounts, quantity_of
from resourcereader_server.slices.decision import Decision

_OWN_FIELDS = (
    "resources",
    "storageClasses",
    "ingressClasses",
    "loadBalancerClasses",
    "nodeLabels",
    "nodeSelector",
)


class OfferedClass(NamedTuple):
    key: str
    """Its name."""
    is_default: bool
    uid: str = ""


@dataclass(frozen=True, kw_only=True)
class Extras:
    """What Liqo's own class takes from its flags."""

    enable_storage: bool = True
    real_storage_class_name: str | None = None
    ingress_classes: Sequence[OfferedClass] = ()
    load_balancer_classes: Sequence[OfferedClass] = ()
    cluster_labels: Mapping[str, str] = field(default_factory=dict)


def _storage_class(raw: bytes) -> OfferedClass:
    metadata = msgspec.json.decode(raw, type=Stored).metadata
    marked = metadata.annotations.get("storageclass.kubernetes.io/is-default-class") == "true"
    return OfferedClass(metadata.name, marked, metadata.uid)


STORAGE_CLASSES = Kind(path="/apis/storage.k8s.io/v1/storageclasses", from_json=_storage_class)


def status_patch(
    stored: Slice, decision: Decision, extras: Extras, storage_classes: Iterable[OfferedClass]
) -> dict[str, Any]:
    """Empty if the status says this already."""
    before = {name: stored.status[name] for name in _OWN_FIELDS if stored.status.get(name)}
    after = _granted_fields(stored, decision, extras, storage_classes)
    if decision.grant:
        after["resources"] = _resources(before.get("resources", {}), decision.grant.amounts)
    patch = merge_patch(before, {name: value for name, value in after.items() if value})
    wanted = {
        "status": "Accepted" if decision.grant else "Denied",
        "reason": decision.reason,
        "message": decision.message,
    }
    if not wanted.items() <= stored.condition.items():
        unchanged = stored.condition.get("status") == wanted["status"] and stored.condition.get(
            "lastTransitionTime"
        )
        since = unchanged or datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        others = [each for each in stored.status.get("conditions", ()) if each.get("type") != "Resources"]
        patch["conditions"] = [*others, {"type": "Resources", **wanted, "lastTransitionTime": since}]
    return patch


def _resources(before: Mapping[str, object], granted: Amounts) -> Mapping[str, object]:
    """Liqo keeps the old amount of a resource that is left out, so one that leaves the grant is 0."""
    amounts = dict.fromkeys(sorted(before.keys() - granted.keys())[:MAX_RESOURCES], 0) | dict(granted)
    if amounts_in(before) == amounts:
        # Liqo writes the whole status back, with each quantity in its own spelling.
        return before
    return {name: str(quantity_of(name, units)) for name, units in amounts.items()}


def _granted_fields(
    stored: Slice, decision: Decision, extras: Extras, storage_classes: Iterable[OfferedClass]
) -> dict[str, Any]:
    if (grant := decision.grant) is None:
        return {}
    if real := extras.real_storage_class_name:
        storage_classes = (each._replace(is_default=each.key == real) for each in storage_classes)
    kept = stored.status.get("nodeSelector", {}) | ({CAPACITY_LABEL: IDLE} if grant.is_idle else {})
    return {
        "storageClasses": _listed("storageClassName", sorted(storage_classes)),
        "ingressClasses": _listed("ingressClassName", extras.ingress_classes),
        "loadBalancerClasses": _listed("loadBalancerClassName", extras.load_balancer_classes),
        "nodeLabels": {**extras.cluster_labels, **({POOL_KEY: grant.pool} if grant.pool else {})},
        "nodeSelector": decision.pool.node_selector if decision.pool else kept,
    }


def _listed(field_name: str, classes: Iterable[OfferedClass]) -> list[dict[str, object]]:
    """As Go writes them, with no `default` where it is false."""
    return [{field_name: each.key, **({"default": True} if each.is_default else {})} for each in classes]
