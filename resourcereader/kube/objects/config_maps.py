"""One ConfigMap, watched by name."""

from base64 import b64decode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import msgspec

from resourcereader.documents.files import text_of
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Record, converted
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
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
    written = read(_Content, item)
    return {key: text or "" for key, text in (written.binary_data | written.data).items()}


def _text(value: object) -> str:
    if not isinstance(value, str):
        raise InputError("must be text that holds JSON; in YAML, put `|` after the key")
    return value


def _decoded(text: str) -> str:
    try:
        return text_of(b64decode("".join(text.split()), validate=True))
    except ValueError:
        raise InputError("is not base64") from None


class _Content(Record, frozen=True):
    binary_data: dict[str, Annotated[str, converted(str, _decoded)] | None] = {}
    data: dict[str, Annotated[str, converted(Any, _text)] | None] = {}


def _config_map(raw: bytes) -> ConfigMap:
    item = msgspec.json.decode(raw)
    metadata = msgspec.convert(item, Stored).metadata
    return ConfigMap(metadata.key, metadata.uid, texts_in(item))
