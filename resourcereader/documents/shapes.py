"""Shapes of strictly typed JSON. One declaration reads a layer, checks a result and gives a schema."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any, Protocol

from resourcereader.documents.fields import Inside, as_list, closest, list_of, mapping_of, one_of
from resourcereader.documents.go_json import respelt
from resourcereader.model.errors import InputError
from resourcereader.model.resources import parse_amount
from resourcereader.model.text import quoted

MAX_MEMBERS = 1000
MAX_TEXT = 4096
MAX_UNKNOWN_FIELDS = 100

Warn = Callable[[str], None]


class Shape(Protocol):
    def read(self, value: object, path: str, warn: Warn) -> Any:
        """One layer's value, with its types checked. None if it leaves the layer below in force."""

    def check(self, value: Any) -> None:
        """Raises if a value that was read, and perhaps merged, is not allowed."""

    def schema(self) -> dict[str, Any]:
        """OpenAPI, as a CustomResourceDefinition takes it."""


@dataclass(frozen=True)
class Boolean:
    def read(self, value: object, path: str, warn: Warn) -> bool:
        if not isinstance(value, bool):
            raise _wrong_type("true or false", value)
        return value

    def check(self, value: Any) -> None:
        pass

    def schema(self) -> dict[str, Any]:
        return {"type": "boolean"}


@dataclass(frozen=True)
class Integer:
    least: int | None = None
    most: int | None = None
    bits: int = 64

    def read(self, value: object, path: str, warn: Warn) -> int:
        if type(value) is not int:
            raise _wrong_type("a whole number", value)
        if not -(1 << self.bits - 1) <= value < 1 << self.bits - 1:
            raise InputError(f"does not fit in {self.bits} bits")
        return value

    def check(self, value: Any) -> None:
        if (self.least is not None and value < self.least) or (self.most is not None and value > self.most):
            allowed = f"at least {self.least}" if self.most is None else f"from {self.least} to {self.most}"
            raise InputError(f"is {value}, but must be {allowed}")

    def schema(self) -> dict[str, Any]:
        bounds = {"minimum": self.least, "maximum": self.most}
        return {"type": "integer", "format": f"int{self.bits}"} | {
            name: bound for name, bound in bounds.items() if bound is not None
        }


@dataclass(frozen=True)
class Text:
    allowed: Callable[[str], object] = str
    empty_is_unset: bool = False

    def read(self, value: object, path: str, warn: Warn) -> str | None:
        if not isinstance(value, str):
            raise _wrong_type("text in quotes", value)
        if len(value) > MAX_TEXT or not value.isprintable():
            raise InputError(f"{quoted(value)} has control characters, or over {MAX_TEXT} characters")
        return None if self.empty_is_unset and not value else value

    def check(self, value: Any) -> None:
        self.allowed(value)

    def schema(self) -> dict[str, Any]:
        return {"type": "string"}


def choice(*names: str) -> Text:
    return Text(one_of(*names), empty_is_unset="" not in names)


@dataclass(frozen=True)
class Amount:
    """A Kubernetes quantity. With `percent`, a bare number is a percentage instead."""

    percent: bool = False

    def read(self, value: object, path: str, warn: Warn) -> int | str:
        if self.percent and not isinstance(value, str):
            return Integer(bits=32).read(value, path, warn)
        if isinstance(value, bool) or not isinstance(value, str | int | float):
            raise _wrong_type("a quantity", value)
        return str(parse_amount(str(value)))

    def check(self, value: Any) -> None:
        if isinstance(value, int):
            Integer(0, 100).check(value)

    def schema(self) -> dict[str, Any]:
        return {"anyOf": [{"type": "integer"}, {"type": "string"}], "x-kubernetes-int-or-string": True}


@dataclass(frozen=True)
class ListOf:
    member: Shape
    empty_is_unset: bool = False

    def read(self, value: object, path: str, warn: Warn) -> tuple[Any, ...] | None:
        paths = (f"{path}[{index}]" for index, _ in enumerate(as_list(value)))
        members = list_of(lambda each: self.member.read(each, next(paths), warn), limit=MAX_MEMBERS)(value)
        return None if self.empty_is_unset and not members else members

    def check(self, value: Any) -> None:
        for index, member in enumerate(value):
            with Inside(index):
                self.member.check(member)

    def schema(self) -> dict[str, Any]:
        return {"type": "array", "items": self.member.schema()}


@dataclass(frozen=True)
class Switches:
    """Any names, each on or off."""

    allowed_name: Callable[[str], object]

    def read(self, value: object, path: str, warn: Warn) -> dict[str, bool | None]:
        return mapping_of(
            lambda each: None if each is None else Boolean().read(each, path, warn), limit=MAX_MEMBERS
        )(value)

    def check(self, value: Any) -> None:
        for name in value:
            self.allowed_name(name)

    def schema(self) -> dict[str, Any]:
        return {"type": "object", "additionalProperties": Boolean().schema()}


@dataclass(frozen=True)
class Record:
    fields: Mapping[str, Shape]
    pairs: tuple[tuple[str, str], ...] = ()
    """Where both are set, the first must be under the second."""
    stored_defaults: Mapping[str, object] = field(default_factory=dict)
    """What the API server fills in wherever the record is present."""

    def read(self, value: object, path: str, warn: Warn) -> dict[str, Any]:
        read = {}
        if len(written := respelt(value, self.fields)) > len(self.fields) + MAX_UNKNOWN_FIELDS:
            raise InputError(f"has over {MAX_UNKNOWN_FIELDS} unknown fields")
        for key, member in written.items():
            inside = f"{path}.{key[:100]}".removeprefix(".")
            if key not in self.fields:
                meant = closest(key, self.fields)
                warn(f"{inside}: unknown field, ignored" + (f"; did you mean {meant!r}?" if meant else ""))
            elif member is not None:
                with Inside(key):
                    read[key] = self.fields[key].read(member, inside, warn)
        return {key: member for key, member in read.items() if member is not None}

    def check(self, value: Any) -> None:
        for key, member in value.items():
            with Inside(key):
                self.fields[key].check(member)
        for lower, upper in self.pairs:
            if lower in value and upper in value and value[lower] >= value[upper]:
                with Inside(lower):
                    raise InputError(f"is {value[lower]}, but must be under {upper}, which is {value[upper]}")

    def schema(self) -> dict[str, Any]:
        properties = {key: shape.schema() for key, shape in self.fields.items()}
        for key, default in self.stored_defaults.items():
            properties[key]["default"] = default
        return {"type": "object"} | ({"properties": properties} if properties else {})

    def as_stored(self, value: Mapping[str, Any]) -> dict[str, Any]:
        """With the defaults that the API server would add, so that the two compare equal."""
        return dict(self.stored_defaults) | {
            key: shape.as_stored(member) if isinstance(shape := self.fields[key], Record) else member
            for key, member in value.items()
        }


def frozen(value: Any) -> Any:
    """A copy that cannot be changed at any depth."""
    if isinstance(value, Mapping):
        return MappingProxyType({key: frozen(member) for key, member in value.items()})
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def thawed(value: Any) -> Any:
    """A copy in plain dictionaries and lists."""
    if isinstance(value, Mapping):
        return {key: thawed(member) for key, member in value.items()}
    return list(map(thawed, value)) if isinstance(value, list | tuple) else value


def _wrong_type(wanted: str, value: object) -> InputError:
    kinds = {dict: "keys with values", list: "a list", type(None): "null"}
    found = f"the text {quoted(value)}" if isinstance(value, str) else str(value).lower()[:60]
    return InputError(f"expected {wanted}, found {kinds.get(type(value), found)}")
