"""What the controller keeps of a node."""

from collections.abc import Mapping
from dataclasses import dataclass
from sys import intern
from types import MappingProxyType
from typing import Annotated

import msgspec
from msgspec import Meta

from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Name, Record
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.nodes_and_pods import is_virtual

_Texts = Annotated[dict[str, str | None], Meta(max_length=10_000)]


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


class _Metadata(Record, frozen=True):
    name: Name
    uid: str = ""
    labels: _Texts = {}
    annotations: _Texts = {}


class _Status(Record, frozen=True):
    allocatable: _Texts = {}


class _Node(Record, frozen=True):
    metadata: _Metadata
    status: _Status = _Status()


def slo_node(item: object) -> SloNode:
    """From the API server, or from a file that may have been written by hand."""
    node = read(_Node, item)
    return SloNode(
        name=node.metadata.name,
        uid=node.metadata.uid,
        labels=_shared(node.metadata.labels),
        annotations=_shared(node.metadata.annotations),
        allocatable=_shared(node.status.allocatable),
    )


def _shared(texts: _Texts) -> Mapping[str, str]:
    return MappingProxyType({intern(name): intern(text or "") for name, text in texts.items()})


SLO_NODES = Kind(path="/api/v1/nodes", from_json=lambda raw: slo_node(msgspec.json.decode(raw)))
