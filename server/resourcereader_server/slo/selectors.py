"""A node entry's selector, held to the rules of a Kubernetes label selector."""

from resourcereader.documents.go_json import respelt
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import Selector, check_label, parse_label_selector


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
        check_label(requirement.key, requirement.values)
    return selector


def _set_fields(value: object, *known: str) -> dict[str, object]:
    return {key: member for key, member in respelt(value, known).items() if member is not None}
