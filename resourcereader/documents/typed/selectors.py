"""Label selectors and tolerations as they are written, in any document."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.records import Name, StrictRecord, converted
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import LABEL_INTEGER, Requirement, Selector, Toleration, is_plain_integer

MAX_REQUIREMENTS = 64
MAX_TOLERATIONS = 256


class _Requirement(StrictRecord, frozen=True):
    key: Name
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    values: Annotated[tuple[str, ...], Meta(max_length=10_000)] = ()

    def meaning(self) -> Requirement:
        operator, values = self.operator, self.values
        with Inside("values"):
            if operator in ("In", "NotIn") and not values:
                raise InputError(f"{operator} needs at least one")
            if operator in ("Exists", "DoesNotExist") and values:
                raise InputError(f"{operator} takes none")
            if operator in ("Gt", "Lt") and not (len(values) == 1 and LABEL_INTEGER.fullmatch(values[0])):
                raise InputError(f"{operator} takes exactly one integer")
        return Requirement(self.key, operator, frozenset(values))


class _Toleration(StrictRecord, frozen=True):
    key: str = ""
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] = ""
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] = ""
    toleration_seconds: Annotated[Any, Meta(description="Has no bearing on an offer.")] = None

    def meaning(self) -> Toleration:
        any_value = self.operator == "Exists"
        if any_value and self.value:
            raise InputError("the operator Exists takes no value")
        if not any_value and not self.key:
            raise InputError("a toleration without a key needs the operator Exists")
        comparison = self.operator if self.operator in ("Gt", "Lt") else ""
        if comparison and not is_plain_integer(self.value):
            raise InputError(f"the operator {comparison} takes an integer as its value")
        return Toleration(self.key, None if any_value else self.value, self.effect, comparison)


def _equal_to(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", frozenset([wanted])) for key, wanted in labels.items())


Labels = Annotated[
    Selector, converted(Annotated[dict[Name, str], Meta(max_length=MAX_REQUIREMENTS)], _equal_to)
]
Requirements = Annotated[
    tuple[Annotated[Requirement, converted(_Requirement, _Requirement.meaning)], ...],
    Meta(max_length=MAX_REQUIREMENTS),
]
Tolerations = Annotated[
    tuple[Annotated[Toleration, converted(_Toleration, _Toleration.meaning)], ...],
    Meta(max_length=MAX_TOLERATIONS),
]


class LabelSelector(StrictRecord, frozen=True):
    """An unknown key is refused. Go drops it, which turns a misspelt selector into one for every node."""

    match_labels: Labels = ()
    match_expressions: Requirements = ()

    @property
    def requirements(self) -> Selector:
        return self.match_labels + self.match_expressions
