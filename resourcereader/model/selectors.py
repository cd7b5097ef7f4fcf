"""Label selectors and tolerations, with Kubernetes' meaning."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

LABEL_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_OPPOSITES = {"In": "NotIn", "NotIn": "In", "Exists": "DoesNotExist", "DoesNotExist": "Exists"}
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
        if value is None or not LABEL_INTEGER.fullmatch(value):
            return False
        (bound,) = map(int, self.values)
        return int(value) > bound if self.operator == "Gt" else int(value) < bound

    @property
    def opposites(self) -> tuple["Requirement", ...]:
        """One of them holds where this does not. No requirement can say that a label is no integer."""
        if opposite := _OPPOSITES.get(self.operator):
            return (replace(self, operator=opposite),)
        beyond = replace(self, operator="Lt" if self.operator == "Gt" else "Gt")
        return beyond, replace(self, operator="In"), Requirement(self.key, "DoesNotExist")


Selector = tuple[Requirement, ...]
"""All must hold, so the empty one matches everything."""


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.accepts(labels.get(requirement.key)) for requirement in selector)


def contradicts_itself(selector: Selector) -> bool:
    """Whether no labels can match, as far as a requirement that lists all its values shows that."""
    for listing in (each for each in selector if each.operator in ("In", "DoesNotExist")):
        on_key = [each for each in selector if each.key == listing.key]
        values: Iterable[str | None] = listing.values or [None]
        if not any(all(each.accepts(value) for each in on_key) for value in values):
            return True
    return False


class Taint(NamedTuple):
    key: str
    value: str
    effect: str


@dataclass(frozen=True, slots=True)
class Toleration:
    key: str
    """Empty for any key."""
    value: str | None
    """None for any value."""
    effect: str
    """Empty for any effect."""
    comparison: str = ""
    """`Gt` tolerates a taint whose value is the greater integer, and `Lt` one whose value is the lesser."""

    def covers(self, taint: Taint) -> bool:
        return (
            self.key in ("", taint.key)
            and self._covers_value(taint.value)
            and self.effect in ("", taint.effect)
        )

    def _covers_value(self, value: str) -> bool:
        if not self.comparison:
            return self.value in (None, value)
        bound = Requirement(self.key, self.comparison, frozenset([self.value or "0"]))
        return is_plain_integer(value) and bound.accepts(value)


def is_plain_integer(text: str) -> bool:
    """As a numeric toleration wants it: within 64 bits, with no plus sign and no leading zero."""
    return bool(LABEL_INTEGER.fullmatch(text)) and str(int(text)) == text and -(2**63) <= int(text) < 2**63


def tolerates(tolerations: Sequence[Toleration], taints: Iterable[Taint]) -> bool:
    return all(any(toleration.covers(taint) for toleration in tolerations) for taint in taints)


def check_label(key: str, values: Iterable[str]) -> None:
    if not _LABEL_KEY.fullmatch(key):
        raise InputError(f"{quoted(key)} is not a label key")
    for value in values:
        if not _LABEL_VALUE.fullmatch(value):
            raise InputError(f"{quoted(value)} is not a label value")
