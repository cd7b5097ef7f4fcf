"""How to declare a document. One declaration gives its reader, its error messages and its schema.

A field's type may be a record, a tuple, a dict, a `Literal`, `bool`, `int`, `str` or `Any`, or one of these
or None. `msgspec.Meta` gives limits and a description. A rule that spans keys goes in `__post_init__`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, ClassVar, TypeVar

import msgspec
from msgspec import Meta, Struct

from resourcereader.documents.typed.values import as_name
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import parse_amount

R = TypeVar("R", bound=Struct)


class Record(Struct, frozen=True, rename="camel"):
    """Keys with values. Other keys are passed over, since the format is somebody else's and may grow."""

    keeps_other_keys: ClassVar[bool] = False
    """Whether a layer keeps those as they were written."""
    exclusive_keys: ClassVar[Sequence[tuple[str, str]]] = ()
    """Pairs that may not both be written."""


class StrictRecord(Record, frozen=True, forbid_unknown_fields=True):
    """A record in which a misspelt key would do harm, so any unknown key is refused."""


def converted(written: Any, convert: Callable[[Any], object], **schema: object) -> Meta:
    """Annotates a type that is read as `written` and then converted. `convert` raises `InputError`."""
    return Meta(extra={"written": written, "convert": convert}, extra_json_schema=schema or None)


def camel_case(*capitals: str) -> Callable[[str], str]:
    """For a record's `rename`. Go writes some words all in capitals, except at the start."""

    def key_of(attribute: str) -> str:
        first, *rest = attribute.split("_")
        return first + "".join(word.upper() if word in capitals else word.title() for word in rest)

    return key_of


def keys_of(record: Struct | type[Struct]) -> dict[str, str]:
    """Each key as it is written, and its attribute."""
    return dict(zip(record.__struct_encode_fields__, record.__struct_fields__, strict=True))


def overlaid(record: R, layer: Mapping[str, object]) -> R:
    """With the values that a checked, flat layer sets."""
    changes = {name: layer[key] for key, name in keys_of(record).items() if key in layer}
    return msgspec.structs.replace(record, **changes)


Name = Annotated[str, converted(str, as_name, minLength=1)]
Positive = Annotated[int, Meta(ge=1)]
Percent = Annotated[int, Meta(ge=0, le=100)]
AMOUNT_PATTERN = r"^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[eE][+-]?[0-9]+|[numkMGTPE])?$"
Amount = Annotated[
    Quantity,
    converted(
        str,
        parse_amount,
        type=["number", "string"],
        minimum=0,
        pattern=AMOUNT_PATTERN,
    ),
]
