"""The one reader of what people write: a parsed document in, the declared record out.

What a machine wrote is decoded by msgspec directly. People need more than its errors give: the field's whole
path, the cause in plain words, and what a misspelt key was meant to be.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cache
from typing import Any, NamedTuple, TypeVar, cast

from msgspec import inspect as kinds

from resourcereader.documents.typed.complaints import FieldError, Inside, suggestion
from resourcereader.documents.typed.records import Record
from resourcereader.documents.typed.values import (
    as_boolean,
    as_integer,
    as_list,
    as_mapping,
    as_text,
    exactly,
)
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

T = TypeVar("T")

OnUnknown = Callable[[str, str, Collection[str]], None]
"""Told of each key that is passed over: its record's path, the key, and the record's known keys."""


class Dialect(NamedTuple):
    """How forgiving the program is that a format was made for."""

    any_case: bool = False
    exact_types: bool = False
    """If set, "" also counts as absent in a field with choices, as Go's zero value does."""
    null_is_absent: bool = True


KUBECTL = Dialect()
GO_JSON = Dialect(any_case=True, exact_types=True)

kind_of = cache(kinds.type_info)


def read(
    declared: type[T], document: object, dialect: Dialect = KUBECTL, on_unknown: OnUnknown | None = None
) -> T:
    """Raises an `InputError` that names the field."""
    return cast(T, _Reading(dialect, on_unknown, whole=True).start(declared, document))


def read_layer(
    declared: Any, document: object, dialect: Dialect = KUBECTL, on_unknown: OnUnknown | None = None
) -> Any:
    """A part that will be merged with others: a dict of the keys that it sets, each of the right type.

    Ranges and rules that span keys are left for `read`, to apply to the merged result.
    """
    return _Reading(dialect, on_unknown, whole=False).start(declared, document)


def respelt(value: object, known: Collection[str]) -> dict[str, Any]:
    """The mapping with its known keys in their proper case, since Go matches any."""
    spellings = {key.lower(): key for key in known}
    return {spellings.get(key.lower(), key): member for key, member in as_mapping(value).items()}


class _Reading:
    """One pass over a document. After an error, `_at` still leads to the field."""

    def __init__(self, dialect: Dialect, on_unknown: OnUnknown | None, *, whole: bool) -> None:
        self._dialect = dialect
        self._on_unknown = on_unknown
        self._whole = whole
        self._at = Inside()

    def start(self, declared: Any, document: object) -> Any:
        with self._at:
            return self._value(kind_of(declared), document)

    def _inside(self, key: str | int, kind: kinds.Type, value: object) -> Any:
        self._at.keys.append(key)
        result = self._value(kind, value)
        self._at.keys.pop()
        return result

    def _value(self, kind: kinds.Type, value: Any) -> Any:
        match kind:
            case kinds.Metadata(extra={"written": written, "convert": convert}):
                return convert(self._value(kind_of(written), value))
            case kinds.Metadata():
                return self._value(kind.type, value)
            case kinds.UnionType():
                return None if value is None else self._value(kind.types[0], value)
            case kinds.StructType():
                return self._record(kind, value)
            case kinds.VarTupleType():
                members = enumerate(_within(as_list(value), kind.max_length))
                return tuple([self._inside(index, kind.item_type, each) for index, each in members])
            case kinds.DictType():
                return {
                    self._inside(key, kind.key_type, key): self._inside(key, kind.value_type, each)
                    for key, each in _within(as_mapping(value), kind.max_length).items()
                }
        return self._single(kind, value)

    def _single(self, kind: kinds.Type, value: Any) -> Any:
        exact = self._dialect.exact_types
        match kind:
            case kinds.StrType():
                return exactly(str, value) if exact else as_text(value)
            case kinds.BoolType():
                return exactly(bool, value) if exact else as_boolean(value)
            case kinds.IntType():
                number = exactly(int, value) if exact else as_integer(value)
                return in_range(number, kind.ge, kind.le) if self._whole else number
            case kinds.LiteralType():
                text, choices = exactly(str, value) if exact else as_text(value), list(map(str, kind.values))
                if text not in choices and (text or not exact):
                    raise InputError(f"{quoted(text)} is not allowed{suggestion(text, choices)}")
                return text if text in choices else None
            case kinds.AnyType():
                return value
        raise TypeError(f"a document cannot declare {kind}")

    def _record(self, kind: kinds.StructType, value: object) -> Any:
        fields, record = {field.encode_name: field for field in kind.fields}, cast(type[Record], kind.cls)
        written = respelt(value, fields) if self._dialect.any_case else as_mapping(value)
        if self._dialect.null_is_absent:
            written = {key: member for key, member in written.items() if member is not None}
        self._check_keys(record, written, fields, strict=kind.forbid_unknown_fields)
        values = {
            key: result
            for key, member in written.items()
            if key in fields and (result := self._inside(key, fields[key].type, member)) is not None
        }
        if not self._whole:
            return {**written, **values} if record.keeps_other_keys else values
        for key, field in fields.items():
            if field.required and key not in values:
                raise FieldError(f".{key}", "is missing")
        return record(**{fields[key].name: member for key, member in values.items()})

    def _check_keys(
        self, record: type[Record], written: Mapping[str, object], known: Collection[str], *, strict: bool
    ) -> None:
        for key, member in written.items():
            if key in known and member is None:
                raise FieldError(Inside(key).path, "has no value")
            if key not in known and strict:
                raise FieldError(Inside(key).path, f"unknown key{suggestion(key, known)}")
            if key not in known and self._on_unknown:
                self._on_unknown(self._at.path, key, known)
        for first, second in record.exclusive_keys:
            if first in written and second in written:
                raise InputError(f"has both {first} and {second}; keep one")


def in_range(number: int, least: int | None, most: int | None) -> int:
    if (least is not None and number < least) or (most is not None and number > most):
        allowed = f"at least {least}" if most is None else f"from {least} to {most}"
        raise InputError(f"is {number}, but must be {allowed}")
    return number


def _within(members: Any, limit: int | None) -> Any:
    if limit is not None and len(members) > limit:
        raise InputError(f"has {len(members):,} entries; the limit is {limit:,}")
    return members
