"""Label selectors and tolerations, with Kubernetes' meaning."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from resourcereader.documents.fields import Fields, Inside, as_name, as_text, list_of, mapping_of, one_of
from resourcereader.model.errors import InputError
from resourcereader.model.records import Taint
from resourcereader.model.text import quoted

MAX_REQUIREMENTS = 64
MAX_TOLERATIONS = 256
_MAX_VALUES = 10_000
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_LABEL_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_LABEL_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_LABEL_NAME}")
_LABEL_VALUE = re.compile(rf"({_LABEL_NAME})?")


@dataclass(frozen=True, slots=True)
class Requirement:
    key: str
    operator: str
    values: frozenset[str] = frozenset()

    def accepts(self, value: str | None) -> bool:
        """`value` is None if the label is absent."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        if value is None or not _INTEGER.fullmatch(value):
            return False
        (bound,) = map(int, self.values)
        return int(value) > bound if self.operator == "Gt" else int(value) < bound


Selector = tuple[Requirement, ...]
"""All must hold, so the empty one matches everything."""


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str
    """Empty for any key."""
    value: str | None
    """None for any value."""
    effect: str
    """Empty for any effect."""

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self.value in (None, taint.value)
            and self.effect in ("", taint.effect)
        )


def tolerates(tolerations: Sequence[Toleration], taints: Iterable[Taint]) -> bool:
    return all(any(toleration.covers(taint) for toleration in tolerations) for taint in taints)


def check_label(key: str, values: Iterable[str]) -> None:
    if not _LABEL_KEY.fullmatch(key):
        raise InputError(f"{quoted(key)} is not a label key")
    for value in values:
        if not _LABEL_VALUE.fullmatch(value):
            raise InputError(f"{quoted(value)} is not a label value")


def parse_label_selector(value: object) -> Selector:
    fields = Fields(value, ("matchLabels", "matchExpressions"))
    return fields.get("matchLabels", parse_labels, ()) + fields.get(
        "matchExpressions", parse_requirements, ()
    )


def parse_labels(value: object) -> Selector:
    labels = mapping_of(as_text, limit=MAX_REQUIREMENTS)(value)
    return tuple(Requirement(key, "In", frozenset([wanted])) for key, wanted in labels.items())


def parse_requirements(value: object) -> Selector:
    return list_of(_requirement, limit=MAX_REQUIREMENTS)(value)


def parse_tolerations(value: object) -> tuple[Toleration, ...]:
    return list_of(_toleration, limit=MAX_TOLERATIONS)(value)


def _requirement(value: object) -> Requirement:
    fields = Fields(value, ("key", "operator", "values"))
    operator = fields.require("operator", one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"))
    values = fields.get("values", list_of(as_text, limit=_MAX_VALUES), ())
    with Inside("values"):
        if operator in ("In", "NotIn") and not values:
            raise InputError(f"{operator} needs at least one")
        if operator in ("Exists", "DoesNotExist") and values:
            raise InputError(f"{operator} takes none")
        if operator in ("Gt", "Lt") and not (len(values) == 1 and _INTEGER.fullmatch(values[0])):
            raise InputError(f"{operator} takes exactly one integer")
    return Requirement(fields.require("key", as_name), operator, frozenset(values))


def _toleration(value: object) -> Toleration:
    fields = Fields(value, ("key", "operator", "value", "effect", "tolerationSeconds"))
    key, wanted = fields.get("key", as_text, ""), fields.get("value", as_text, "")
    any_value = fields.get("operator", one_of("Equal", "Exists", ""), "") == "Exists"
    if any_value and wanted:
        raise InputError("the operator Exists takes no value")
    if not any_value and not key:
        raise InputError("a toleration without a key needs the operator Exists")
    effect = fields.get("effect", one_of("NoSchedule", "PreferNoSchedule", "NoExecute", ""), "")
    return Toleration(key, None if any_value else wanted, effect)
