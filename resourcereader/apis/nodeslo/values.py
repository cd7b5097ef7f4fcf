"""The kinds of value in a NodeSLO, and how its records are read."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import partial
from operator import itemgetter
from typing import Annotated, Any, ClassVar

from msgspec import Meta

from resourcereader.documents.typed.complaints import FieldError, Inside, closest
from resourcereader.documents.typed.reader import GO_JSON, in_range, read_layer
from resourcereader.documents.typed.records import Record, camel_case, converted, keys_of
from resourcereader.documents.typed.values import as_name, as_text, exactly, within_bits
from resourcereader.model.errors import InputError, Warn
from resourcereader.model.resources import parse_amount
from resourcereader.model.text import quoted

MAX_MEMBERS = 1000
MAX_UNKNOWN_FIELDS = 100
_INT_OR_STRING = {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}


class SloRecord(Record, frozen=True, rename=camel_case("be", "bps", "iops", "qos")):
    """A part of a NodeSLO."""

    ascending_keys: ClassVar[Sequence[tuple[str, str]]] = ()
    """Where both are set, the first must be under the second."""

    def __post_init__(self) -> None:
        for lower, upper in self.ascending_keys:
            low, high = map(partial(getattr, self), itemgetter(lower, upper)(keys_of(self)))
            if low is not None and high is not None and low >= high:
                raise FieldError(f".{lower}", f"is {low}, but must be under {upper}, which is {high}")


def read_slo_layer(declared: Any, written: object, path: str, warn: Warn) -> Any:
    """An unknown field gets a warning, which starts with `path`."""
    unknown = Counter[str]()

    def pass_over(inside: str, key: str, known: Collection[str]) -> None:
        unknown[inside] += 1
        if unknown[inside] > len(known) + MAX_UNKNOWN_FIELDS:
            raise InputError(f"has over {MAX_UNKNOWN_FIELDS} unknown fields")
        field, meant = f"{path}{inside}{Inside(key).path}".removeprefix("."), closest(key, known)
        warn(f"{field}: unknown field, ignored" + (f"; did you mean {meant!r}?" if meant else ""))

    return read_layer(declared, written, GO_JSON, pass_over)


def _inside_its_base(path: str) -> str | None:
    if ".." in path.split("/"):
        raise InputError(f"{quoted(path)} may not contain '..'")
    return path or None


def _scheduler_feature(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_]+", as_name(name)):
        raise InputError(f"{quoted(name)} is not the name of a scheduler feature")
    return name


def _quantity(value: object) -> str:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    return str(parse_amount(str(value) if is_number else as_text(value)))


def _percent_or_quantity(value: object) -> int | str:
    return _quantity(value) if isinstance(value, str) else in_range(exactly(int, value), 0, 100)


Bit = Annotated[int, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
Priority = Annotated[int, converted(int, partial(within_bits, 32), format="int32")]
BelowProduction = Annotated[int, Meta(ge=0, le=7999, extra_json_schema={"format": "int32"})]
RelativePath = Annotated[str, converted(str, _inside_its_base)]
SchedulerFeature = Annotated[str, converted(str, _scheduler_feature)]
Bandwidth = Annotated[str, converted(Any, _quantity, **_INT_OR_STRING)]
Traffic = Annotated[int | str, converted(Any, _percent_or_quantity, **_INT_OR_STRING)]
