"""The ConfigMaps and nodes that `slo-render` works from: files, or a cluster."""

import asyncio
from collections.abc import Mapping
from typing import NamedTuple

from resourcereader.accounting.snapshot_file import MAX_SNAPSHOT_MIB
from resourcereader.documents.files import file_name, naming_file, read_text
from resourcereader.documents.objects import name_of, objects_in
from resourcereader.documents.parse import parse_documents
from resourcereader.kube.cache.collection import list_once
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.objects.config_maps import texts_in
from resourcereader.model.changes import T
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader_server.slo.nodes import SloNode, slo_node

MAX_CONFIG_MAP_MIB = 16


class Written(NamedTuple):
    origin: str
    """For messages."""
    data: Mapping[str, str]


def config_map_in(path: str, name: str) -> Written:
    """The file's only ConfigMap, or of several the one with that name."""
    with naming_file(path):
        documents = parse_documents(read_text(path, max_mib=MAX_CONFIG_MAP_MIB))
        found = [item for item in objects_in(documents) if item.get("kind") == "ConfigMap"]
        chosen = found if len(found) == 1 else [item for item in found if name_of(item) == name]
        if len(chosen) != 1:
            wanted = f"exactly one ConfigMap called {quoted(name)}" if found else "a ConfigMap"
            raise InputError(f"does not hold {wanted}")
        return Written(file_name(path), texts_in(chosen[0]))


def nodes_in(path: str) -> list[SloNode]:
    with naming_file(path):
        documents = parse_documents(read_text(path, max_mib=MAX_SNAPSHOT_MIB))
        # The members of a NodeList from the API server name no kind.
        items = [item for item in objects_in(documents) if item.get("kind", "Node") == "Node"]
        if not items:
            raise InputError("holds no node; write it with `kubectl get nodes -o json`")
        return [slo_node(item) for item in items]


def listed(location: ClusterLocation, kind: Kind[T]) -> list[T]:
    return asyncio.run(list_once(location, kind))
