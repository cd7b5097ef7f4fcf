"""Annotations that hold JSON. Users write them, so one that makes no sense counts as absent."""

import logging
from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar

from resourcereader.documents.go_json import parse_json
from resourcereader_agent.model.objects import AgentNode, AgentPod

V = TypeVar("V")
log = logging.getLogger(__name__)


def annotated(subject: AgentPod | AgentNode, key: str, read: Callable[[Any], V]) -> V | None:
    """`read` gets the parsed JSON, and may fail in any way. It must be a plain function, to be cached."""
    text = subject.annotations.get(key)
    value: V | None = None if text is None else _read(subject.key, key, text, read)
    return value


@lru_cache(maxsize=1024)
def _read(subject: str, key: str, text: str, read: Callable[[Any], Any]) -> Any:
    try:
        return read(parse_json(text))
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        log.warning("%s: the annotation %s cannot be read: %s", subject, key, error)
        return None
