"""Keeps documents shallow enough for code that walks them by recursion."""

import re
from collections.abc import Iterable, Mapping

from resourcereader.model.errors import InputError

MAX_DEPTH = 100
TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"

# A string need not end, or the search would start again at each quote inside it.
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|(?P<opening>[\[{])|(?P<closing>[\]}])', re.DOTALL)


def check_depth(document: object) -> None:
    level = [document]
    for _ in range(MAX_DEPTH):
        level = [member for each in level for member in _members(each)]
    if any(isinstance(each, dict | list) for each in level):
        raise InputError(TOO_DEEP)


def count_values(value: object) -> int:
    return 1 + sum(map(count_values, _members(value)))


def _members(value: object) -> Iterable[object]:
    return value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()


def without_deep_parts(encoded: bytes) -> bytes:
    """The same JSON, with the lists and objects at `MAX_DEPTH` emptied."""
    if encoded.count(b"{") + encoded.count(b"[") < MAX_DEPTH:
        return encoded
    pieces, kept_from, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(encoded):
        if token.lastgroup == "opening":
            depth += 1
            if depth == MAX_DEPTH:
                pieces.append(encoded[kept_from : token.end()])
                kept_from = len(encoded)
        elif token.lastgroup == "closing":
            if depth == MAX_DEPTH:
                kept_from = token.start()
            depth -= 1
    return b"".join([*pieces, encoded[kept_from:]])
