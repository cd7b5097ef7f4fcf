"""Fills a message of `kubernetes.proto` from parsed JSON or YAML, so that one schema serves every source.

Protobuf's own JSON parser cannot do this: Kubernetes writes a Quantity as a bare string or number.
"""

from contextlib import suppress
from typing import Any, TypeVar

from google.protobuf.message import Message

from resourcereader.documents.fields import Inside, as_boolean, as_list, as_mapping, as_text
from resourcereader.quantity import QuantityTooLargeError
from resourcereader.resources import parse_amount
from resourcereader.wire import quantity_pb2

M = TypeVar("M", bound=Message)


def fill(message: M, document: object) -> M:
    """Keys that the schema lacks are passed over, and null is the same as absent."""
    values = as_mapping(document)
    message.SetInParent()
    field: Any
    for field in message.DESCRIPTOR.fields:
        if (value := values.get(field.name)) is not None:
            with Inside(field.name):
                _fill_field(message, field, value)
    return message


def _fill_field(message: Message, field: Any, value: object) -> None:
    target = getattr(message, field.name)
    if field.message_type and field.message_type.GetOptions().map_entry:
        _fill_map(target, value, of_quantities=field.message_type.fields_by_name["value"].message_type)
    elif field.is_repeated:
        for index, member in enumerate(as_list(value)):
            with Inside(index):
                fill(target.add(), member)
    elif field.message_type:
        fill(target, value)
    else:
        setattr(message, field.name, as_boolean(value) if field.type == field.TYPE_BOOL else _string(value))


def _fill_map(target: Any, entries: object, *, of_quantities: object) -> None:
    for key, value in as_mapping(entries).items():
        with Inside(key):
            if of_quantities:
                _fill_quantity(target[_string(key)], value)
            else:
                target[_string(key)] = "" if value is None else _string(value)


def _fill_quantity(target: quantity_pb2.Quantity, value: object) -> None:
    text = as_text(value).strip()
    with suppress(QuantityTooLargeError):
        parse_amount(text)
    target.string = text


def _string(value: object) -> str:
    """JSON can spell half a surrogate pair, which protobuf cannot hold."""
    return as_text(value).encode(errors="replace").decode()
