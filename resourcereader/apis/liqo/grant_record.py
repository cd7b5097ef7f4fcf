"""What the controllers have really granted, in a ConfigMap that no consumer can write.

Format 1 has the keys `format`, `class.TAG` for each class that keeps a record, and `grant.TAG.UID`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import msgspec

from resourcereader.apis.liqo.objects import Grant, Slice, name_tag
from resourcereader.model.errors import InputError

NAME = "resourcereader-grants"
_FORMAT = "1"


@dataclass(frozen=True)
class GrantRecord:
    """Of one class."""

    class_name: str
    grants: dict[str, Grant]
    """By the slice's UID."""

    def believed(self, stored: Slice) -> Slice:
        """The status can give a grant up, and nothing more."""
        if stored.grant is None or stored.class_name != self.class_name:
            return stored
        grant = self.grants.get(stored.uid)
        return replace(stored, grant=grant, granted_by_liqo=stored.granted_by_liqo and grant is None)

    def data(self) -> dict[str, str]:
        tag = name_tag(self.class_name)
        grants = {
            f"grant.{tag}.{uid}": msgspec.json.encode(each).decode() for uid, each in self.grants.items()
        }
        return {"format": _FORMAT, f"class.{tag}": self.class_name, **grants}


def records_in(data: Mapping[str, str]) -> dict[str, GrantRecord]:
    """By class."""
    if data.get("format", _FORMAT) != _FORMAT:
        raise InputError(f"the ConfigMap {NAME}: format: is not {_FORMAT}, so a later release wrote it")
    by_tag = {name_tag(name): GrantRecord(name, {}) for key, name in data.items() if key.startswith("class.")}
    for key, text in data.items():
        match key.split("."):
            case ["grant", tag, uid] if tag in by_tag:
                try:
                    by_tag[tag].grants[uid] = msgspec.json.decode(text, type=Grant)
                except msgspec.DecodeError as error:
                    raise InputError(f"the ConfigMap {NAME}: {key}: {error}") from None
    return {each.class_name: each for each in by_tag.values()}
