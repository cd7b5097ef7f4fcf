"""A cluster's nodes and pods from a file that kubectl printed."""

import json
import logging
import re
from dataclasses import dataclass, field
from typing import TypeVar

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.documents.files import file_name, naming_file, read_text
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.values import as_list, as_mapping, as_text
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.nodes_and_pods import node_record, pod_record
from resourcereader.model.changes import bring_up_to
from resourcereader.model.errors import InputError
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.wire.kubernetes_pb2 import Node, Pod

log = logging.getLogger(__name__)

_Object = TypeVar("_Object", Node, Pod)

MAX_SNAPSHOT_MIB = 1024
_LOG_START = re.compile(r"^==== START (logs for container \S+ of pod \S+ ====)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Snapshot:
    nodes: dict[str, NodeRecord] = field(default_factory=dict)
    pods: dict[str, PodRecord] = field(default_factory=dict)


class SnapshotFeed:
    """Feeds a local monitor from a file, or from standard input for `-`, and follows the file's changes."""

    def __init__(self, monitor: LocalMonitor, path: str) -> None:
        self.file = WatchedFile(path, read_snapshot)
        self._monitor = monitor
        self._applied = Snapshot()

    async def run(self) -> None:
        self._apply(await self.file.load())
        await self.file.follow(self._apply)

    def _apply(self, snapshot: Snapshot) -> None:
        if self._applied.nodes and not snapshot.nodes:
            raise InputError(f"{self.file.path}: has lost all its nodes, which would withdraw every offer")
        self._monitor.apply_nodes(bring_up_to(self._applied.nodes, snapshot.nodes.values()))
        self._monitor.apply_pods(bring_up_to(self._applied.pods, snapshot.pods.values()))
        self._monitor.set_unknown(None)


def read_snapshot(path: str) -> Snapshot:
    snapshot = Snapshot()
    with naming_file(path):
        text = read_text(path, max_mib=MAX_SNAPSHOT_MIB, strip=_without_logs)
        documents = parse_documents(text, shrink_item=_pack)
        if not documents:
            raise InputError("is empty; write it with `kubectl get nodes,pods -A -o json`")
        for number, document in enumerate(documents, start=1):
            try:
                _add_document(snapshot, document)
            except InputError as error:
                raise InputError(f"document {number}: {error}" if documents[1:] else str(error)) from None
    # kubectl prints a valid list even if it was not allowed to read one of the two kinds.
    if not snapshot.nodes:
        log.warning("%s holds no node, so there is nothing to offer", file_name(path))
    elif not snapshot.pods:
        log.warning("%s holds no pod, so every node counts as empty", file_name(path))
    if _is_partial_dump(documents):
        log.warning(
            "%s seems to be a dump made without -A; pods in other namespaces are not counted", file_name(path)
        )
    return snapshot


def _is_partial_dump(documents: list[object]) -> bool:
    """A dump has one event list a namespace. Every cluster has four, and the default dump takes two."""
    return 0 < sum(isinstance(each, dict) and each.get("kind") == "EventList" for each in documents) <= 2


def _without_logs(text: str) -> str:
    """`kubectl cluster-info dump` prints containers' logs between its lists. Line numbers are kept."""
    pieces, position = [], 0
    while start := _LOG_START.search(text, position):
        marker = f"==== END {start[1]}"
        end = text.find(marker, start.end())
        if end < 0:
            line = text.count("\n", 0, start.start()) + 1
            raise InputError(f"line {line}: the file ends inside a container's log; it was cut short")
        pieces += [text[position : start.start()], "\n" * text.count("\n", start.start(), end)]
        position = end + len(marker)
    return "".join([*pieces, text[position:]])


def _pack(item: object) -> bytes:
    """A tenth of the memory. The item must wait, because its list may give its kind only at the end."""
    # `default` unpacks an item that an alias has brought in from an earlier document.
    return json.dumps(item, separators=(",", ":"), default=json.loads).encode()


def _add_document(snapshot: Snapshot, document: object) -> None:
    if isinstance(document, list):
        document = {"kind": "List", "items": document}
    if not isinstance(document, dict):
        raise InputError(
            "is not JSON or YAML from kubectl; write it with `kubectl get nodes,pods -A -o json`"
        )
    _add_object(snapshot, document, implied_kind="")


def _add_object(snapshot: Snapshot, item: object, *, implied_kind: str) -> None:
    fields = as_mapping(json.loads(item) if isinstance(item, bytes) else item)
    with Inside("kind"):
        kind = as_text(fields.get("kind") or implied_kind)
        if not kind:
            raise InputError("is missing; the file was cut short, or does not hold Kubernetes objects")
    if fields.get("apiVersion") not in ("v1", None):
        # Other groups have kinds called Node too.
        return
    if kind == "Node":
        node = node_record(_named(fill(Node(), fields)))
        snapshot.nodes[node.key] = node
    elif kind == "Pod":
        pod = pod_record(_named(fill(Pod(), fields)))
        snapshot.pods[pod.key] = pod
    elif kind in ("List", "NodeList", "PodList"):
        with Inside("items"):
            for index, member in enumerate(as_list(fields.get("items") or [])):
                with Inside(index):
                    _add_object(snapshot, member, implied_kind=kind.removesuffix("List"))


def _named(message: _Object) -> _Object:
    with Inside("metadata.name"):
        if not message.metadata.name:
            raise InputError("is missing")
    return message
