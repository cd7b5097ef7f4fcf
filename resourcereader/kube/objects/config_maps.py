"""One ConfigMap, watched by name."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from resourcereader.documents.fields import Fields, Inside, as_mapping, as_text
from resourcereader.documents.files import text_of
from resourcereader.kube.cache.kind import Kind
from resourcereader.model.changes import object_key
from resourcereader.model.errors import InputError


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


def texts_in(item: object) -> dict[str, str]:
    """With `binaryData`, where kubectl puts a file that was not saved as UTF-8."""
    fields, texts = Fields(item), {}
    for part, read in (("binaryData", _decoded), ("data", _text)):
        for key, value in fields.get(part, as_mapping, dict[str, object]()).items():
            with Inside(part), Inside(key):
                texts[key] = "" if value is None else read(value)
    return texts


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError("must be text that holds JSON; in YAML, put `|` after the key")
    return value


def _decoded(value: object) -> str:
    try:
        return text_of(b64decode("".join(as_text(value).split()), validate=True))
    except ValueError:
        raise InputError("is not base64") from None


def _config_map(raw: bytes) -> ConfigMap:
    item = msgspec.json.decode(raw)
    metadata = item["metadata"]
    return ConfigMap(object_key(metadata["namespace"], metadata["name"]), metadata["uid"], texts_in(item))
