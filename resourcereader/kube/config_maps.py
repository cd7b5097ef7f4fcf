"""One ConfigMap, watched by name."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from resourcereader.changes import object_key
from resourcereader.kube.kind import Kind


@dataclass(frozen=True, slots=True)
class ConfigMap:
    key: str
    uid: str
    data: Mapping[str, str]


def config_maps_path(namespace: str) -> str:
    return f"/api/v1/namespaces/{namespace}/configmaps"


def config_map_kind(namespace: str, name: str) -> Kind[ConfigMap]:
    return Kind(
        path=config_maps_path(namespace), from_json=_config_map, field_selector=f"metadata.name={name}"
    )


def _config_map(raw: bytes) -> ConfigMap:
    item = msgspec.json.decode(raw)
    metadata = item["metadata"]
    return ConfigMap(
        object_key(metadata["namespace"], metadata["name"]), metadata["uid"], item.get("data", {})
    )
