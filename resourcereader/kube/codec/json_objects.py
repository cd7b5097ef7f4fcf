"""Fills a message of `kubernetes.proto` from parsed JSON or YAML, so that one schema serves every source.

Protobuf's own JSON parser cannot do this: Kubernetes writes a Quantity as a bare string or number.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, TypeVar

from google.protobuf.message import Message

from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.values import as_boolean, as_integer, as_list, as_mapping, as_text
from resourcereader.model.errors import InputError
from resourcereader.model.quantity import Quantity, QuantityTooLargeError
from resourcereader.model.resources import parse_amount
from resourcereader.wire.kubernetes_pb2 import PodStatus

M = TypeVar("M", bound=Message)
ONLY_FOR_FIT = ("affinity", "deletionTimestamp", "hostNetwork", "ports")
"""No offer depends on these, so a snapshot in which one is malformed is still read."""
_Check = Callable[[str], Quantity]
_Filler = Callable[[Any, str, object, _Check], None]


def fill(message: M, document: object) -> M:
    """Keys that the schema lacks are passed over, and null is the same as absent."""
    return _fill(message, document, parse_amount)


def _fill(message: M, document: object, check: _Check) -> M:
    if isinstance(message, PodStatus):
        # The API server stores a negative quantity here, though it refuses one in a spec.
        check = Quantity.parse
    values = as_mapping(document)
    message.SetInParent()
    try:
        for name, filler in _fillers(message.DESCRIPTOR):
            if (value := values.get(name)) is not None:
                filler(message, name, value, check)
    except InputError:
        # Entered only now, since a large dump has millions of fields.
        with Inside(name):
            raise
    return message


@cache
def _fillers(schema: Any) -> Sequence[tuple[str, _Filler]]:
    def filler_of(field: Any) -> _Filler:
        if field.message_type is None:
            scalars = {
                field.TYPE_BOOL: _fill_boolean,
                field.TYPE_INT32: _fill_integer,
                field.TYPE_BYTES: _mark,
            }
            return _fill_text_list if field.is_repeated else scalars.get(field.type, _fill_text)
        if field.message_type.GetOptions().map_entry:
            return (
                _fill_quantities if field.message_type.fields_by_name["value"].message_type else _fill_texts
            )
        return _fill_list if field.is_repeated else _fill_message

    return [
        (field.name, _if_readable(filler_of(field)) if field.name in ONLY_FOR_FIT else filler_of(field))
        for field in schema.fields
    ]


def _if_readable(filler: _Filler) -> _Filler:
    def fill_or_pass_over(parent: Any, name: str, value: object, check: _Check) -> None:
        try:
            filler(parent, name, value, check)
        except ValueError:
            parent.ClearField(name)

    return fill_or_pass_over


def _mark(parent: Any, name: str, value: object, _: _Check) -> None:
    setattr(parent, name, b"")


def _fill_integer(parent: Any, name: str, value: object, _: _Check) -> None:
    setattr(parent, name, as_integer(value))


def _fill_text_list(parent: Any, name: str, value: object, _: _Check) -> None:
    getattr(parent, name).extend(map(_string, as_list(value)))


def _fill_boolean(parent: Any, name: str, value: object, _: _Check) -> None:
    setattr(parent, name, as_boolean(value))


def _fill_text(parent: Any, name: str, value: object, _: _Check) -> None:
    setattr(parent, name, _string(value))


def _fill_message(parent: Any, name: str, value: object, check: _Check) -> None:
    _fill(getattr(parent, name), value, check)


def _fill_list(parent: Any, name: str, value: object, check: _Check) -> None:
    target = getattr(parent, name)
    for index, member in enumerate(as_list(value)):
        try:
            _fill(target.add(), member, check)
        except InputError:
            with Inside(index):
                raise


def _fill_texts(parent: Any, name: str, entries: object, _: _Check) -> None:
    target = getattr(parent, name)
    for key, value in as_mapping(entries).items():
        try:
            target[_string(key)] = "" if value is None else _string(value)
        except InputError:
            with Inside(key):
                raise


def _fill_quantities(parent: Any, name: str, entries: object, check: _Check) -> None:
    target = getattr(parent, name)
    for key, value in as_mapping(entries).items():
        try:
            target[_string(key)].string = _checked(as_text(value), check)
        except InputError:
            with Inside(key):
                raise


@lru_cache(maxsize=1024)
def _checked(written: str, check: _Check) -> str:
    with suppress(QuantityTooLargeError):
        check(text := written.strip())
    return text


def _string(value: object) -> str:
    """JSON can spell half a surrogate pair, which protobuf cannot hold."""
    text = as_text(value)
    return text if text.isascii() else text.encode(errors="replace").decode()
