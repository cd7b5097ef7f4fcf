"""Volcano's ConfigMap: defaults, then `globalConfig`, then the last matching entry of `nodesConfig`."""

from collections.abc import Collection, Mapping
from itertools import count
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from resourcereader.documents.merge import merge
from resourcereader.documents.nesting import check_depth
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import closest
from resourcereader.documents.typed.reader import Dialect, OnUnknown, read, read_layer
from resourcereader.documents.typed.records import Record
from resourcereader.documents.typed.selectors import LabelSelector
from resourcereader.model.errors import InputError, Warn
from resourcereader.model.selectors import matches
from resourcereader.model.text import quoted
from resourcereader_agent.config.volcano_sections import Volcano

Sections = Mapping[str, Any]

MAX_NODE_ENTRIES = 10_000
_MAX_SPELLING_CHECKS = 1000
DEFAULTS: Sections = msgspec.to_builtins(Volcano())
_HOMES = {
    **{key.lower(): section for section, fields in DEFAULTS.items() for key in fields},
    **dict.fromkeys(map(str.lower, DEFAULTS), "globalConfig, or an entry of nodesConfig"),
    "enable": "a section, such as overSubscriptionConfig",
}


class _Layer(Volcano, frozen=True):
    selector: Any = None

    keeps_other_keys = True


class _Document(Record, frozen=True):
    global_config: _Layer | None = None
    nodes_config: Annotated[tuple[_Layer, ...], Meta(max_length=MAX_NODE_ENTRIES)] = ()


def sections_for(text: str, labels: Mapping[str, str], warn: Warn) -> Sections:
    """Merged and validated. Sections that Volcano lacks pass through for plugins, their values as text."""
    documents = parse_documents(text)
    if len(documents) != 1:
        raise InputError("is empty" if not documents else "holds more than one document")
    check_depth(documents[0])
    # Go's JSON decoder, and so Volcano, ignores both the case of a key and any key that it does not know.
    written = read_layer(_Document, documents[0], Dialect(any_case=True), _spelling_hints(warn))
    matching = [
        entry
        for index, entry in enumerate(written.get("nodesConfig", ()))
        if _selects(entry.pop("selector", None), labels, index, warn)
    ]
    merged = merge(DEFAULTS, written.get("globalConfig", {}), *matching[-1:])
    read(Volcano, merged)
    return merged


def _spelling_hints(warn: Warn) -> OnUnknown:
    """For the first keys only, since the search is slow and aliases can repeat a key a million times."""
    checks = count()

    def hint(_: str, key: str, known: Collection[str]) -> None:
        if next(checks) >= _MAX_SPELLING_CHECKS:
            return
        if home := _HOMES.get(key.lower()):
            warn(f"the key {quoted(key)} is ignored; it belongs in {home}")
        elif meant := closest(key, known, cutoff=0.8):
            warn(f"the key {quoted(key)} is ignored; did you mean {meant!r}?")

    return hint


def _selects(selector: object, labels: Mapping[str, str], index: int, warn: Warn) -> bool:
    try:
        return matches(read(LabelSelector, selector).requirements, labels)
    except InputError as error:
        warn(f"nodesConfig[{index}].selector matches no node: {error}")
        return False
