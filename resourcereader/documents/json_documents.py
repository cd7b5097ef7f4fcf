"""JSON values that follow one another, as `kubectl` prints them."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress

import msgspec

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

_SPACE = re.compile(r"[ \t\r\n]*")


def _mapping(pairs: list[tuple[str, object]]) -> dict[str, object]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise InputError(f"the key {quoted(key)} appears twice")
            seen.add(key)
    return mapping


class JsonDocuments:
    """Walks the outer object by hand, so that a long `items` list is never in memory unshrunk."""

    def __init__(
        self, text: str, shrink_item: Callable[[object], object], *, last_key_wins: bool = False
    ) -> None:
        self._mapping = dict if last_key_wins else _mapping
        self._text = text
        self._shrink_item = shrink_item
        self._position = 0
        self._decoder = json.JSONDecoder(
            object_pairs_hook=self._mapping, parse_float=str, parse_int=str, parse_constant=str
        )

        self._unchecked = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)

    def __iter__(self) -> Iterator[object]:
        try:
            while upcoming := self._peek():
                yield self._outer_object() if upcoming == "{" else self._items()
        except json.JSONDecodeError as error:
            cause = error.msg.removesuffix(" at").removesuffix(" starting")
            if not self._text[error.pos :].strip():
                cause = "the file ends too early"
            raise InputError(f"line {error.lineno}, column {error.colno}: invalid JSON: {cause}") from None
        except RecursionError:
            raise InputError("is nested too deeply") from None

    def _outer_object(self) -> dict[str, object]:
        pairs = []
        for _ in self._members("{", "}"):
            if self._peek() != '"':
                raise json.JSONDecodeError("Expecting a key in double quotes", self._text, self._position)
            key = str(self._value())
            self._expect(":")
            pairs.append((key, self._items() if key == "items" else self._value()))
        return self._mapping(pairs)

    def _items(self) -> object:
        if self._peek() != "[":
            return self._value()
        return [self._shrink_item(self._item()) for _ in self._members("[", "]")]

    def _item(self) -> object:
        """Twice as fast as checking each object's keys. A repeated key shows as a colon that got lost."""
        self._peek()
        value, end = self._unchecked.raw_decode(self._text, self._position)
        with suppress(UnicodeError):
            if msgspec.json.encode(value).count(b":") == self._text.count(":", self._position, end):
                self._position = end
                return value
        return self._value()

    def _members(self, opening: str, closing: str) -> Iterator[None]:
        """Stops at each member, for the caller to read it."""
        self._expect(opening)
        if self._peek() != closing:
            yield
            while self._peek() == ",":
                self._position += 1
                yield
        self._expect(closing)

    def _value(self) -> object:
        self._peek()
        value, self._position = self._decoder.raw_decode(self._text, self._position)
        return value

    def _expect(self, char: str) -> None:
        if self._peek() != char:
            raise json.JSONDecodeError(f"Expecting {char!r}", self._text, self._position)
        self._position += 1

    def _peek(self) -> str:
        if space := _SPACE.match(self._text, self._position):
            self._position = space.end()
        return self._text[self._position : self._position + 1]
