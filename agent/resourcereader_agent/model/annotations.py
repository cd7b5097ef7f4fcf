"""Annotations that hold JSON. Users write them, so one that makes no sense counts as absent."""

import logging
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Protocol, TypeVar, cast

from resourcereader.documents.go_json import parse_json
from resourcereader.documents.typed.reader import KUBECTL, Dialect, read

V = TypeVar("V")
log = logging.getLogger(__name__)


class Annotatable(Protocol):
    """A pod or a node."""

    @property
    def key(self) -> str: ...

    @property
    def annotations(self) -> Mapping[str, str]: ...


def annotated(subject: Annotatable, key: str, declared: type[V], dialect: Dialect = KUBECTL) -> V | None:
    text = subject.annotations.get(key)
    value: V | None = None if text is None else _read(subject.key, key, text, cast(Any, declared), dialect)
    return value


@lru_cache(maxsize=1024)
def _read(subject: str, key: str, text: str, declared: Any, dialect: Dialect) -> Any:
    try:
        return read(declared, parse_json(text), dialect)
    except (ValueError, OverflowError) as error:
        log.warning("%s: the annotation %s cannot be read: %s", subject, key, error)
        return None
