"""Fills a message of `kubernetes.proto` from parsed JSON or YAML, so that one schema serves every source.

Protobuf's own JSON parser cannot do this: Kubernetes writes a Quantity as a bare string or number.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from google.protobuf.message import Message

from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.values import as_boolean, as_list, as_mapping, as_text
from resourcereader.model.quantity import Quantity, QuantityTooLargeError
from resourcereader.model.resources import parse_amount
from resourcereader.wire import quantity_pb2
from resourcereader.wire.kubernetes_pb2 import PodStatus

M = TypeVar("M", bound=Message)
_Check = Callable[[str], Quantity]


def fill(message: M, document: object) -> M:
    """Keys that the schema lacks are passed over, and null is the same as absent."""
    return _fill(message, document, parse_amount)


def _fill(message: M, document: object, check: _Check) -> M:
    if isinstance(message, PodStatus):
        # The API server stores a negative quantity here, though it refuses one in a spec.
        check = Quantity.parse
    values = as_mapping(document)
    message.SetInParent()
    field: Any
    for field in message.DESCRIPTOR.fields:
        if (value := values.get(field.name)) is not None:
            with Inside(field.name):
                _fill_field(message, field, value, check)
    return message


def _fill_field(message: Message, field: Any, value: object, check: _Check) -> None:
    target = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        _fill_map(target, value, check, of_quantities=field.message_type.fields_by_name["value"].message_type)
    elif field.is_repeated:
        for index, member in enumerate(as_list(value)):
            with Inside(index):
                _fill(target.add(), member, check)
    elif field.message_type:
        _fill(target, value, check)
    else:
        setattr(message, field.name, as_boolean(value) if field.type == field.TYPE_BOOL else _string(value))


def _fill_map(target: Any, entries: object, check: _Check, *, of_quantities: object) -> None:
    for key, value in as_mapping(entries).items():
        with Inside(key):
            if of_quantities:
                _fill_quantity(target[_string(key)], value, check)
            else:
                target[_string(key)] = "" if value is None else _string(value)


def _fill_quantity(target: quantity_pb2.Quantity, value: object, check: _Check) -> None:
    text = as_text(value).strip()
    with suppress(QuantityTooLargeError):
        check(text)
    target.string = text


def _string(value: object) -> str:
    """JSON can spell half a surrogate pair, which protobuf cannot hold."""
    return as_text(value).encode(errors="replace").decode()
