"""Single values of a parsed document. In YAML they arrive as text, since only the field knows their type."""

import json
import re
from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Any

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

# A DNS name, a slash and 63 characters: the longest label key or resource name.
MAX_NAME_LENGTH = 317
MAX_TEXT = 4096
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_INTEGER = re.compile(r"([+-]?[0-9]{1,18})(\.0*)?")
_CONTAINERS: dict[type, str] = {dict: "keys with values", list: "a list"}


def as_mapping(value: object) -> Mapping[str, object]:
    if not isinstance(value, dict | MappingProxyType):
        raise _expected("keys with values", value)
    return value


def as_list(value: object) -> Sequence[object]:
    if not isinstance(value, list | tuple):
        raise _expected("a list", value)
    return value


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return str(value).lower()
    raise _expected("a single value", value)


def as_name(value: object) -> str:
    text = as_text(value)
    if not text:
        raise InputError("is empty")
    if len(text) > MAX_NAME_LENGTH or not text.isprintable() or text != text.strip():
        raise InputError(
            f"{quoted(text)} is not a name: it is too long, or has spaces around it or control characters"
        )
    return text


def as_boolean(value: object) -> bool:
    if isinstance(value, str | bool) and (word := str(value).lower()) in _BOOLEANS:
        return _BOOLEANS[word]
    raise _expected("true or false", value)


def as_integer(value: object) -> int:
    if not (match := _INTEGER.fullmatch(as_text(value))):
        raise InputError(f"{quoted(as_text(value))} is not a whole number")
    return int(match[1])


def exactly(kind: type, value: Any) -> Any:
    """For JSON that a Go program reads too, where "60" is no number and 60 is no text."""
    if type(value) is not kind:
        wanted = {bool: "true or false", int: "a whole number", str: "text in quotes"}[kind]
        found = f"the text {quoted(value)}" if isinstance(value, str) else json.dumps(value)[:60]
        raise InputError(f"expected {wanted}, found {_CONTAINERS.get(type(value), found)}")
    if isinstance(value, str) and (len(value) > MAX_TEXT or not value.isprintable()):
        raise InputError(f"{quoted(value)} has control characters, or over {MAX_TEXT} characters")
    return within_bits(64, value) if type(value) is int else value


def within_bits(bits: int, number: int) -> int:
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise InputError(f"does not fit in {bits} bits")
    return number


def _expected(wanted: str, value: object) -> InputError:
    found = "nothing" if value is None else _CONTAINERS.get(type(value)) or quoted(str(value))
    return InputError(f"expected {wanted}, found {found}")
