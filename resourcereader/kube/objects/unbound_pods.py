"""Pods that have no node yet."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec

from resourcereader.documents.typed.reader import read
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.pod_requests import effective_request
from resourcereader.kube.objects.pod_spec import Placement, PodSpec
from resourcereader.model.borrowers import is_borrower
from resourcereader.model.changes import object_key
from resourcereader.model.errors import InputError
from resourcereader.model.liqo_labels import ORIGIN_LABELS, TICKET_ANNOTATION, origin_of
from resourcereader.model.resources import Amounts
from resourcereader.wire.kubernetes_pb2 import Pod

_PLACING_KEYS = ("nodeSelector", "tolerations")


class Wish(NamedTuple):
    """What a waiting pod needs. Replicas have equal ones."""

    placement: Placement
    request: tuple[tuple[str, int], ...]


class UnboundPod(msgspec.Struct, frozen=True, gc=False):
    key: str
    uid: str
    peer: str = ""
    request: Amounts = {}
    """Of a peer's pod."""
    ticket: str = ""
    wish: Wish | None = None
    """Of an owner's pod for which the scheduler has found no room."""


def request_of(spec: object) -> Amounts:
    pod = Pod()
    fill(pod.spec, spec)
    return effective_request(pod)


def unbound_pod(item: Mapping[str, Any]) -> UnboundPod:
    metadata, spec, status = (item.get(part) or {} for part in ("metadata", "spec", "status"))
    key, uid = object_key(metadata.get("namespace") or "", metadata["name"]), metadata.get("uid") or ""
    labels, annotations = metadata.get("labels") or {}, metadata.get("annotations") or {}
    if metadata.get("deletionTimestamp") or status.get("phase") in ("Succeeded", "Failed"):
        return UnboundPod(key, uid)
    if any(label in labels for label in ORIGIN_LABELS):
        return UnboundPod(
            key, uid, origin_of(labels), request_of(spec), annotations.get(TICKET_ANNOTATION, "")
        )
    is_stuck = any(
        (each.get("type"), each.get("reason")) == ("PodScheduled", "Unschedulable")
        for each in status.get("conditions") or ()
    )
    if not is_stuck or is_borrower(labels, annotations, request := request_of(spec)):
        return UnboundPod(key, uid)
    placing = {name: spec.get(name) for name in _PLACING_KEYS}
    placing["affinity"] = {"nodeAffinity": (spec.get("affinity") or {}).get("nodeAffinity")}
    placement = _placement(msgspec.json.encode(placing))
    return UnboundPod(key, uid, wish=placement and Wish(placement, tuple(request.items())))


@lru_cache(maxsize=1024)
def _placement(encoded: bytes) -> Placement | None:
    """None for one that the scheduler cannot read either, or that is past our limits."""
    try:
        return read(PodSpec, msgspec.json.decode(encoded) | {"containers": [{}]}).placement
    except InputError:
        return None


UNBOUND_PODS = Kind(
    path="/api/v1/pods",
    from_json=lambda raw: unbound_pod(msgspec.json.decode(raw)),
    field_selector="spec.nodeName=,status.phase=Pending",
)
