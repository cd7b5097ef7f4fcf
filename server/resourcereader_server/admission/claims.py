"""What peers' pods will hold once they have a node: those just admitted, and those that wait."""

import math
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from resourcereader.kube.objects.unbound_pods import UnboundPod
from resourcereader.model.changes import Change
from resourcereader.model.resources import Amounts

# For an admitted pod to show in the watch. One that a later step refused never does.
ARRIVAL_SECONDS = 5
# For a pod that has left one watch to show in the other. One that was deleted never does.
_BINDING_SECONDS = 1


class Claim(NamedTuple):
    ticket: str
    request: Amounts
    until: float
    pod_key: str = ""


class Claims:
    def __init__(self, bound: Container[str]) -> None:
        self._bound = bound
        self._by_peer: defaultdict[str, dict[str, Claim]] = defaultdict(dict)
        """By the pod's UID, or by its ticket until it has one."""

    def admit(self, peer: str, ticket: str, request: Amounts) -> None:
        self._by_peer[peer][ticket] = Claim(ticket, request, time.monotonic() + ARRIVAL_SECONDS)

    def take_back(self, peer: str, ticket: str) -> bool:
        """Whether this is a second pass over a pod that was just admitted here."""
        return "/" in ticket and self._by_peer[peer].pop(ticket, None) is not None

    def apply(self, changes: Sequence[Change[UnboundPod]]) -> None:
        for old, new in changes:
            if old and old.peer:
                until = time.monotonic() + _BINDING_SECONDS
                self._by_peer[old.peer][old.uid] = Claim(old.ticket, old.request, until, old.key)
            if new and new.peer:
                self.take_back(new.peer, new.ticket)
                self._by_peer[new.peer][new.uid] = Claim(new.ticket, new.request, math.inf, new.key)
        for peer in {old.peer for old, _ in changes if old and old.peer}:
            self._drop_lapsed(peer)

    def of(self, peer: str) -> Iterator[Claim]:
        self._drop_lapsed(peer)
        return (each for each in self._by_peer.get(peer, {}).values() if each.pod_key not in self._bound)

    def _drop_lapsed(self, peer: str) -> None:
        now = time.monotonic()
        if kept := {key: each for key, each in self._by_peer.pop(peer, {}).items() if each.until > now}:
            self._by_peer[peer] = kept
