"""A node entry's selector, held to the rules of a Kubernetes label selector."""

import re

from resourcereader.documents.go_json import respelt
from resourcereader.errors import InputError
from resourcereader.matching import Selector, parse_label_selector
from resourcereader.text import quoted

_NAME = r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = re.compile(rf"([a-z0-9]([-a-z0-9.]{{0,251}}[a-z0-9])?/)?{_NAME}")
_VALUE = re.compile(rf"({_NAME})?")


def entry_selector(value: object) -> Selector:
    """An unknown key is refused. Go drops it, which turns a misspelt selector into one for every node."""
    if value is None:
        raise InputError("is missing")
    written = _set_fields(value, "matchLabels", "matchExpressions")
    if isinstance(expressions := written.get("matchExpressions"), list):
        written["matchExpressions"] = [_set_fields(each, "key", "operator", "values") for each in expressions]
    selector = parse_label_selector(written)
    for requirement in selector:
        if requirement.operator in ("Gt", "Lt"):
            raise InputError(f"a label selector has no operator {requirement.operator}")
        if not _KEY.fullmatch(requirement.key):
            raise InputError(f"{quoted(requirement.key)} is not a label key")
        for wanted in requirement.values:
            if not _VALUE.fullmatch(wanted):
                raise InputError(f"{quoted(wanted)} is not a label value")
    return selector


def _set_fields(value: object, *known: str) -> dict[str, object]:
    return {key: member for key, member in respelt(value, known).items() if member is not None}
