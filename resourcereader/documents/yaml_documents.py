"""YAML documents, built from the parser's events.

PyYAML's own loaders turn `0.1` into a float, keep only the last of two equal keys, and put no limit on
nesting or aliases.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from resourcereader.documents.nesting import MAX_DEPTH, TOO_DEEP
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

MAX_ALIASED_BYTES = 64 << 20
_VALUE_OVERHEAD_BYTES = 32
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_STRAY_TEXT = (
    (r" *\t", "a tab is used to indent; use spaces"),
    (r"```", "a Markdown fence is part of the file; remove it"),
    (r" *//", "// does not start a comment; use #"),
    (r".*\xa0", "a no-break space stands here or just above; retype it as a plain space"),
)


class YamlDocuments:
    """Yields each document with its single values as text, and refuses one that is past a limit."""

    def __init__(
        self, text: str, shrink_item: Callable[[object], object], *, last_key_wins: bool = False
    ) -> None:
        self._last_key_wins = last_key_wins
        self._text = text
        self._shrink_item = shrink_item
        self._anchors: dict[str, tuple[object, int, int]] = {}
        """Each value, with its size and its levels."""
        self._deepest = 0
        self._size = 0
        self._aliased = 0

    def __iter__(self) -> Iterator[object]:
        self._events = yaml.parse(self._text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        try:
            for event in self._events:
                if isinstance(event, yaml.DocumentStartEvent):
                    yield self._value(next(self._events), depth=0)
        except yaml.MarkedYAMLError as error:
            cause = self._stray_text(error.problem_mark) or f"{error.problem} {error.context or ''}"
            raise _at(error.problem_mark, f"invalid YAML: {cause}") from None
        except (yaml.YAMLError, UnicodeEncodeError):
            raise InputError("holds control characters, so it is neither YAML nor JSON") from None

    def _stray_text(self, mark: Any) -> str | None:
        """The parser notices these a line or two late, and does not say what they are."""
        lines = self._text.split("\n", mark.line + 1)[max(0, mark.line - 2) : mark.line + 1]
        found = (
            cause for line in reversed(lines) for pattern, cause in _STRAY_TEXT if re.match(pattern, line)
        )
        return next(found, None)

    def _value(self, event: Any, depth: int, *, is_items: bool = False) -> object:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event, depth)
        size_before, deepest_before = self._size, self._deepest
        self._deepest = depth if isinstance(event, yaml.ScalarEvent) else depth + 1
        self._size += _VALUE_OVERHEAD_BYTES
        value: object
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = None if not event.style and event.value in _NULLS else event.value
        elif depth >= MAX_DEPTH:
            raise _at(event.start_mark, TOO_DEEP)
        elif isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth)
        else:
            members = (self._value(member, depth + 1) for member in self._until(yaml.SequenceEndEvent))
            value = list(map(self._shrink_item, members) if is_items else members)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._size - size_before, self._deepest - depth)
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _alias(self, event: Any, depth: int) -> object:
        if event.anchor not in self._anchors:
            raise _at(event.start_mark, f"the alias {quoted(event.anchor)} has no anchor before it")
        value, size, levels = self._anchors[event.anchor]
        if depth + levels > MAX_DEPTH:
            raise _at(event.start_mark, TOO_DEEP)
        self._deepest = max(self._deepest, depth + levels)
        self._size += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_BYTES:
            raise _at(event.start_mark, f"aliases expand to more than {MAX_ALIASED_BYTES >> 20} MiB")
        return value

    def _mapping(self, depth: int) -> dict[str, object]:
        mapping: dict[str, object] = {}
        for event in self._until(yaml.MappingEndEvent):
            key = self._value(event, depth + 1)
            if not isinstance(key, str):
                raise _at(event.start_mark, "a key must be text")
            # Two objects with no --- between them would lose the first in silence.
            if key in mapping and (not self._last_key_wins or (depth, key) == (0, "apiVersion")):
                hint = "; separate documents with a line of ---" if key == "apiVersion" else ""
                raise _at(event.start_mark, f"the key {quoted(key)} appears twice{hint}")
            mapping[key] = self._value(next(self._events), depth + 1, is_items=(depth, key) == (0, "items"))
            if key == "<<":
                mapping[key] = _merged(mapping[key], event)
        inherited = mapping.pop("<<", None)
        return inherited | mapping if isinstance(inherited, dict) else mapping

    def _until(self, end: type) -> Iterator[Any]:
        while not isinstance(event := next(self._events), end):
            yield event


def _merged(sources: object, event: Any) -> dict[str, object]:
    merged: dict[str, object] = {}
    for source in reversed(sources if isinstance(sources, list) else [sources]):
        if not isinstance(source, dict):
            raise _at(event.start_mark, "<< merges only mappings")
        merged.update(source)
    return merged


def _at(mark: Any, cause: str) -> InputError:
    return InputError(f"line {mark.line + 1}, column {mark.column + 1}: {cause.strip()}")
