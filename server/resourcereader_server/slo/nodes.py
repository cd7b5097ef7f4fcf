"""What the controller keeps of a node."""

from collections.abc import Mapping
from dataclasses import dataclass
from sys import intern
from types import MappingProxyType

import msgspec

from resourcereader.documents.fields import Fields, as_name, as_text, mapping_of
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.nodes_and_pods import is_virtual

_MAX_ENTRIES = 10_000


@dataclass(frozen=True, slots=True, kw_only=True)
class SloNode:
    name: str
    uid: str = ""
    labels: Mapping[str, str]
    annotations: Mapping[str, str]
    allocatable: Mapping[str, str]
    """Quantities, as text."""

    @property
    def key(self) -> str:
        return self.name

    @property
    def virtual(self) -> bool:
        return is_virtual(self.labels)


def slo_node(item: object) -> SloNode:
    node = Fields(item)
    metadata = node.require("metadata", Fields)
    return SloNode(
        name=metadata.require("name", as_name),
        uid=metadata.get("uid", as_text, ""),
        labels=_texts(metadata, "labels"),
        annotations=_texts(metadata, "annotations"),
        allocatable=_texts(node.get("status", Fields, Fields({})), "allocatable"),
    )


def _texts(fields: Fields, key: str) -> Mapping[str, str]:
    read = mapping_of(lambda value: "" if value is None else intern(as_text(value)), limit=_MAX_ENTRIES)
    texts: dict[str, str] = fields.get(key, read, {})
    return MappingProxyType({intern(name): text for name, text in texts.items()})


SLO_NODES = Kind(path="/api/v1/nodes", from_json=lambda raw: slo_node(msgspec.json.decode(raw)))
