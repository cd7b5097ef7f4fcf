"""Typed access to parsed documents, with errors that name the field."""

from collections.abc import Callable, Collection, Sized
from difflib import get_close_matches
from types import TracebackType
from typing import TypeVar

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

V = TypeVar("V")
D = TypeVar("D")
S = TypeVar("S", bound=Sized)

# A DNS name, a slash and 63 characters: the longest label key or resource name.
MAX_NAME_LENGTH = 317
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_MAX_SHOWN_KEY = 100


class FieldError(InputError):
    def __init__(self, path: str, cause: str) -> None:
        super().__init__(f"{path.removeprefix('.')}: {cause}")
        self.path = path
        self.cause = cause


class Inside:
    """A block whose complaints concern this key or index. Nested blocks build the whole path."""

    __slots__ = ("_key",)

    def __init__(self, key: str | int) -> None:
        self._key = key

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> None:
        if not isinstance(error, InputError):
            return
        step = f"[{self._key}]" if isinstance(self._key, int) else f".{self._key[:_MAX_SHOWN_KEY]}"
        if isinstance(error, FieldError):
            raise FieldError(step + error.path, error.cause) from None
        raise FieldError(step, str(error)) from None


def as_mapping(value: object) -> dict[str, object]:
    if not isinstance(value, dict):
        raise _expected("keys with values", value)
    return value


def as_list(value: object) -> list[object]:
    if not isinstance(value, list):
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


def _expected(wanted: str, value: object) -> InputError:
    names = {dict: "keys with values", list: "a list", type(None): "nothing"}
    return InputError(f"expected {wanted}, found {names.get(type(value)) or quoted(str(value))}")


def list_of(parse: Callable[[object], V], *, limit: int) -> Callable[[object], tuple[V, ...]]:
    def parse_list(value: object) -> tuple[V, ...]:
        parsed = []
        for index, member in enumerate(_within(as_list(value), limit)):
            with Inside(index):
                parsed.append(parse(member))
        return tuple(parsed)

    return parse_list


def mapping_of(parse: Callable[[object], V], *, limit: int) -> Callable[[object], dict[str, V]]:
    def parse_mapping(value: object) -> dict[str, V]:
        parsed = {}
        for key, member in _within(as_mapping(value), limit).items():
            with Inside(key):
                parsed[as_name(key)] = parse(member)
        return parsed

    return parse_mapping


def one_of(*choices: str) -> Callable[[object], str]:
    def parse_choice(value: object) -> str:
        if (text := as_text(value)) not in choices:
            raise InputError(f"{quoted(text)} is not allowed{suggestion(text, choices)}")
        return text

    return parse_choice


def closest(word: str, choices: Collection[str], *, cutoff: float = 0.6) -> str | None:
    by_lower_case = {choice.lower(): choice for choice in choices}
    matches = get_close_matches(word[:_MAX_SHOWN_KEY].lower(), by_lower_case, n=1, cutoff=cutoff)
    return by_lower_case[matches[0]] if matches else None


def suggestion(word: str, choices: Collection[str]) -> str:
    if match := closest(word, choices):
        return f"; did you mean {match!r}?"
    return f"; expected {', '.join(choice for choice in list(choices)[:12] if choice)}"


class Fields:
    """The keys of one mapping. With `known`, any other key is refused, and so is a key with no value."""

    def __init__(self, value: object, known: Collection[str] | None = None) -> None:
        self._values = as_mapping(value)
        if known is None:
            return
        for key, member in self._values.items():
            with Inside(key):
                if key not in known:
                    raise InputError(f"unknown key{suggestion(key, known)}")
                if member is None:
                    raise InputError("has no value")

    def __contains__(self, key: str) -> bool:
        return self._values.get(key) is not None

    def get(self, key: str, parse: Callable[[object], V], default: D) -> V | D:
        return self.require(key, parse) if key in self else default

    def require(self, key: str, parse: Callable[[object], V]) -> V:
        with Inside(key):
            if key not in self:
                raise InputError("is missing")
            return parse(self._values[key])


def _within(members: S, limit: int) -> S:
    if len(members) > limit:
        raise InputError(f"has {len(members):,} entries; the limit is {limit:,}")
    return members
