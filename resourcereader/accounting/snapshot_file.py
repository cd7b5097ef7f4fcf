"""A cluster's nodes, pods, namespaces and devices from a file that kubectl printed."""

import json
import logging
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from resourcereader.documents.files import file_name, naming_file, read_text
from resourcereader.documents.parse import narrowed, parse_documents
from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.values import as_list, as_mapping, as_text
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects import devices
from resourcereader.kube.objects.namespaces import Namespace, namespace_of
from resourcereader.kube.objects.nodes_and_pods import node_record, pod_record
from resourcereader.kube.objects.slips import LISTS, Slip, slips_in
from resourcereader.kube.objects.unbound_pods import UnboundPod, unbound_pod
from resourcereader.model.errors import InputError
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.text import quoted
from resourcereader.wire.kubernetes_pb2 import Node, Pod

log = logging.getLogger(__name__)

_Object = TypeVar("_Object", Node, Pod)

MAX_SNAPSHOT_MIB = 1024
MAX_SLIPS_SHOWN = 20
_LOG_START = re.compile(r"==== START (logs for container \S+ of pod \S+ ====)")
_OTHER_KINDS: dict[tuple[str, str], tuple[str, Callable[[object], Any]]] = {
    ("v1", "Namespace"): ("namespaces", namespace_of),
    **{
        (version, kind): how
        for version in devices.API_VERSIONS
        for kind, how in (
            ("ResourceSlice", ("slices", devices.device_slice)),
            ("DeviceClass", ("classes", devices.device_class)),
            ("ResourceClaim", ("claims", devices.claim)),
            ("ResourceClaimTemplate", ("templates", devices.claim_template)),
        )
    },
}
"""Each with its field of the snapshot, and its reader."""
_TRAILER = "\nCluster info dumped to standard output"


@dataclass(frozen=True, slots=True)
class Snapshot:
    nodes: dict[str, NodeRecord] = field(default_factory=dict)
    pods: dict[str, PodRecord] = field(default_factory=dict)
    unbound: dict[str, UnboundPod] = field(default_factory=dict)
    namespaces: dict[str, Namespace] = field(default_factory=dict)
    slices: dict[str, devices.DeviceSlice] = field(default_factory=dict)
    classes: dict[str, devices.DeviceClass] = field(default_factory=dict)
    claims: dict[str, devices.Claim] = field(default_factory=dict)
    templates: dict[str, devices.ClaimTemplate] = field(default_factory=dict)


class _Item(NamedTuple):
    """What is kept of an object that is not a list."""

    record: NodeRecord | PodRecord | None
    slips: tuple[Slip, ...]
    unbound: UnboundPod | None = None
    other: tuple[str, Any] | None = None


def read_snapshot(path: str) -> Snapshot:
    reading = _Reading()
    with naming_file(path):
        text = read_text(path, max_mib=MAX_SNAPSHOT_MIB, pieces=narrowed, strip=_without_logs)
        documents = parse_documents(text, shrink_item=_shrunk)
        if not documents:
            raise InputError("is empty; write it with `kubectl get nodes,pods -A -o json`")
        for number, document in enumerate(documents, start=1):
            reading.add_document(document, f"document {number}: " if documents[1:] else "")
    snapshot, name = reading.snapshot, file_name(path)
    for slip in reading.slips[:MAX_SLIPS_SHOWN]:
        log.warning("%s: %s", name, slip)
    if unshown := len(reading.slips[MAX_SLIPS_SHOWN:]):
        log.warning("%s: and %d more like these", name, unshown)
    # kubectl prints a valid list even if it was not allowed to read one of the two kinds.
    if not snapshot.nodes:
        log.warning("%s holds no node, so there is nothing to offer", name)
    elif not snapshot.pods:
        log.warning("%s holds no pod, so every node counts as empty", name)
    if _is_partial_dump(documents):
        log.warning("%s seems to be a dump made without -A; pods in other namespaces are not counted", name)
    for meant in sorted(_nodes_in_another_case(snapshot)):
        log.warning(
            "%s: spec.nodeName: there is no node %s, though one is spelt almost so", name, quoted(meant)
        )
    return snapshot


def _is_partial_dump(documents: list[object]) -> bool:
    """A dump has one event list a namespace. Every cluster has four, and the default dump takes two."""
    return 0 < sum(isinstance(each, dict) and each.get("kind") == "EventList" for each in documents) <= 2


def _nodes_in_another_case(snapshot: Snapshot) -> set[str]:
    """Any other unknown name may be that of a node that has just been deleted."""
    unknown = {pod.node for pod in snapshot.pods.values()} - snapshot.nodes.keys()
    return {name for name in unknown if name.strip().lower() in snapshot.nodes}


def _without_logs(text: str) -> str:
    """`kubectl cluster-info dump` prints containers' logs between its lists. Line numbers are kept."""
    pieces, position, searched = [], 0, 0
    while (found := text.find("\n==== START ", searched)) >= 0:
        searched = found + 1
        if start := _LOG_START.match(text, searched):
            marker = f"==== END {start[1]}"
            if (end := text.find(marker, start.end())) < 0:
                line = text.count("\n", 0, searched) + 1
                raise InputError(f"line {line}: the file ends inside a container's log; it was cut short")
            pieces += [text[position:searched], "\n" * text.count("\n", searched, end)]
            position = searched = end + len(marker)
    return "".join(piece.replace(_TRAILER, "\n") for piece in (*pieces, text[position:]))


def _shrunk(item: object) -> object:
    """A member of a long list is cut down at once. One that must wait for its list's kind is packed."""
    if isinstance(item, dict) and item.get("kind") and item["kind"] not in LISTS:
        # One that is wrong is read again later, when its place is known.
        with suppress(InputError):
            return _item_of(item, item["kind"])
    if isinstance(item, dict) and "items" in item:
        return item
    return json.dumps(item, separators=(",", ":"), default=str).encode()


def _item_of(fields: Mapping[str, object], written_kind: object) -> _Item:
    with Inside("kind"):
        if not (kind := as_text(written_kind)):
            raise InputError("is missing; the file was cut short, or does not hold Kubernetes objects")
    if "metadata" in fields and (how := _OTHER_KINDS.get((str(fields.get("apiVersion") or "v1"), kind))):
        return _other_item(fields, kind, *how)
    record: NodeRecord | PodRecord | None = None
    unbound = None
    # Other groups have kinds called Node too.
    if fields.get("apiVersion") in ("v1", None):
        if kind == "Node":
            record = node_record(_named(fill(Node(), fields)))
        elif kind == "Pod":
            record = pod_record(_named(pod := fill(Pod(), fields)))
            if not record.node and not pod.spec.nodeName:
                # What offers do not depend on may be malformed in a file that has always been read.
                with suppress(AttributeError, TypeError, InputError):
                    unbound = unbound_pod(fields)
    return _Item(record, slips_in(fields, kind), unbound)


def _other_item(
    fields: Mapping[str, object], kind: str, place: str, convert: Callable[[object], Any]
) -> _Item:
    """One that is wrong is passed over, so that it does not cost the nodes their offers."""
    try:
        return _Item(None, (), other=(place, convert(_without_nulls(fields))))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause, _, where = str(error).partition(" - at `$")
        return _Item(None, (Slip(where.rstrip("`"), f"{cause}; this {kind} is passed over"),))


def _without_nulls(value: object) -> object:
    if isinstance(value, dict):
        return {key: _without_nulls(member) for key, member in value.items() if member is not None}
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _named(message: _Object) -> _Object:
    with Inside("metadata.name"):
        if not message.metadata.name:
            raise InputError("is missing")
    return message


class _Reading:
    def __init__(self) -> None:
        self.snapshot = Snapshot()
        self.slips: list[str] = []

    def add_document(self, document: object, label: str) -> None:
        self._label = label
        try:
            if isinstance(document, list):
                document = {"kind": "List", "items": document}
            if not isinstance(document, dict):
                raise InputError(
                    "is not JSON or YAML from kubectl; write it with `kubectl get nodes,pods -A -o json`"
                )
            self._add(document, "", implied_kind="")
        except InputError as error:
            raise InputError(f"{label}{error}") from None

    def _add(self, item: object, path: str, *, implied_kind: str) -> None:
        if isinstance(item, _Item):
            self._keep(item, path)
            return
        fields = as_mapping(json.loads(item) if isinstance(item, bytes) else item)
        kind = fields.get("kind") or implied_kind
        self._keep(_item_of(fields, kind), path)
        if kind in LISTS and fields.get("apiVersion") in ("v1", None):
            with Inside("items"):
                for index, member in enumerate(as_list(fields.get("items") or [])):
                    with Inside(index):
                        self._add(
                            member, f"{path}.items[{index}]", implied_kind=str(kind).removesuffix("List")
                        )

    def _keep(self, item: _Item, path: str) -> None:
        record, slips, unbound, other = item
        if other:
            getattr(self.snapshot, other[0])[other[1].key] = other[1]
        if isinstance(record, NodeRecord):
            earlier: object = self.snapshot.nodes.get(record.key)
            self.snapshot.nodes[record.key] = record
        elif record:
            earlier = self.snapshot.pods.get(record.key)
            self.snapshot.pods[record.key] = record
            self.snapshot.unbound.pop(record.key, None)
            if unbound and unbound.wish:
                self.snapshot.unbound[record.key] = unbound
        # What kubectl printed has a UID, and is there twice because two files were joined.
        if record and earlier and not record.uid:
            slips += (
                Slip(".metadata.name", f"{quoted(record.key)} appears twice, and only the last counts"),
            )
        self.slips += (f"{self._label}{(path + slip.path).removeprefix('.')}: {slip.cause}" for slip in slips)
