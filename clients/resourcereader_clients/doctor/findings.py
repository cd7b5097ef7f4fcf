"""What a check gives, and the words that checks share."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from resourcereader_clients.installation.installed import USUAL_NAMESPACE, Installation

_MOST_NAMED = 10


@dataclass(frozen=True, kw_only=True)
class Finding:
    check: str
    """The kind of finding, for scripts."""
    problem: str
    cause: str
    mend: str
    """A command."""
    is_fault: bool = True
    """If not, it is a warning."""
    objects: Sequence[str] = ()
    """All that it concerns. `problem` names only the first few."""


def some_of(noun: str, names: Sequence[str]) -> str:
    if len(names) == 1:
        return f"{noun} {names[0]}"
    more = len(names) - _MOST_NAMED
    return f"{noun}s {', '.join(names[:_MOST_NAMED])}" + f" and {more:,} more" * (more > 0)


def not_checked(what: str, error: object, command: str) -> Finding:
    return Finding(
        check="not-checked", problem=f"Not checked: {what}.", cause=f"{error}", mend=command, is_fault=False
    )


class Commands:
    """For the release that was found."""

    def __init__(self, installation: Installation | None) -> None:
        self.namespace = installation.namespace if installation else USUAL_NAMESPACE
        parts = installation.parts.values() if installation else ()
        self._release = next((each.release for each in parts), None)

    def kubectl(self, words: str) -> str:
        return f"kubectl -n {self.namespace} {words}"

    def helm(self, words: str = "") -> str:
        if self._release is None:
            return (
                f"helm install resourcereader deploy -n {self.namespace} --create-namespace {words}".rstrip()
            )
        release = shlex.quote(self._release)
        return f"helm upgrade {release} deploy -n {self.namespace} --reuse-values {words}".rstrip()
