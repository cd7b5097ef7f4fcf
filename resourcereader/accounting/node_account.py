"""One node's account, and the rules for what it adds to an offer."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import BATCH_OVERLAPS, PODS, Amounts, add_into


class Unusable(StrEnum):
    """Why the scheduler would place nothing more on a node."""

    NOT_READY = "not ready"
    CORDONED = "cordoned"
    TAINTED = "tainted"
    NO_POD_SLOT = "no pod slot"


@dataclass(frozen=True, slots=True)
class Contribution:
    free: Amounts
    own: Mapping[str, Amounts]
    """By peer."""
    unusable: Unusable | None = None


NOTHING = Contribution({}, {})


@dataclass(slots=True)
class NodeAccount:
    """Pods may be booked before their node is known, and stay booked after it has gone."""

    node: NodeRecord | None = None
    held: dict[str, int] = field(default_factory=dict)
    held_by_peer: dict[str, Amounts] = field(default_factory=dict)

    def book(self, pod: PodRecord, sign: int) -> None:
        add_into(self.held, pod.held, sign)
        if not pod.peer:
            return
        # A new mapping, since a contribution shares the old one.
        own = dict(self.held_by_peer.pop(pod.peer, {}))
        add_into(own, pod.held, sign)
        if own:
            self.held_by_peer[pod.peer] = own


@dataclass(slots=True)
class Member:
    """A node in one of its pools."""

    node: NodeRecord
    account: NodeAccount
    pool: int
    """The pool's index."""
    tolerated: bool = False
    """Whether the pool tolerates the node's taints."""
    counted: Contribution = NOTHING
    """What the pool's totals include for this node."""


Capacity = Callable[[Member], Contribution]
"""A kind of capacity, as the rule for what a node adds to a pool of it. Two kinds must not overlap."""


def why_unusable(node: NodeRecord, held: Amounts, *, tolerated: bool) -> Unusable | None:
    if not node.ready:
        return Unusable.NOT_READY
    if node.cordoned:
        return Unusable.CORDONED
    if not tolerated:
        return Unusable.TAINTED
    if held.get(PODS, 0) >= node.allocatable.get(PODS, 0):
        return Unusable.NO_POD_SLOT
    return None


def lendable(allocatable: Amounts, held: Amounts) -> Amounts:
    """Allocatable, with each batch figure cut by the free CPU or memory that it overlaps."""
    cut = {
        batch: max(0, allocatable[batch] - max(0, allocatable.get(ordinary, 0) - held.get(ordinary, 0)))
        for batch, ordinary in BATCH_OVERLAPS.items()
        if batch in allocatable
    }
    return {**allocatable, **cut} if cut else allocatable


def unrequested(member: Member) -> Contribution:
    """The capacity that the scheduler has not given out."""
    node, account, held = member.node, member.account, member.account.held
    limits = lendable(node.allocatable, held)
    free = {}
    if (unusable := why_unusable(node, held, tolerated=member.tolerated)) is None:
        free = {name: left for name, units in limits.items() if (left := units - held.get(name, 0)) > 0}
    own = dict(account.held_by_peer)
    if not held.keys().isdisjoint(BATCH_OVERLAPS):
        own = {peer: _within_batch_figures(amounts, limits) for peer, amounts in own.items()}
    return Contribution(free, own, unusable)


def _within_batch_figures(own: Amounts, limits: Amounts) -> Amounts:
    """Batch resources are revocable, so holding them keeps no offer up."""
    return {
        name: min(units, limits.get(name, 0)) if name in BATCH_OVERLAPS else units
        for name, units in own.items()
    }
