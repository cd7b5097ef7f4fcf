"""One node's account, and its place in a pool."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, Amounts, add_into, as_plain, without_batch


class Unusable(StrEnum):
    """Why nothing of a node is offered."""

    NOT_READY = "not ready"
    CORDONED = "cordoned"
    TAINTED = "tainted"
    RECLAIMED = "reclaimed"
    LEAVING = "marked for scale-down"
    NO_POD_SLOT = "no pod slot"


LEFT_OUT = (Unusable.RECLAIMED, Unusable.LEAVING)
"""Owners can still use such a node."""


@dataclass(frozen=True, slots=True)
class Contribution:
    free: Amounts
    own: Mapping[str, Amounts]
    """By peer."""
    held: Mapping[str, Amounts]
    """Like `own`, but a borrower counts in full when the loan has shrunk under it."""
    unusable: Unusable | None = None


NOTHING = Contribution({}, {}, {})


@dataclass(slots=True)
class NodeAccount:
    """Pods may be booked before their node is known, and stay booked after it has gone."""

    node: NodeRecord | None = None
    held: dict[str, int] = field(default_factory=dict)
    held_by_peer: dict[str, Amounts] = field(default_factory=dict)
    borrowed_by_peer: dict[str, Amounts] = field(default_factory=dict)
    """The part of that which is held by pods that request a batch resource."""
    borrowers: int = 0
    """How many pods request one, local pods included."""

    @property
    def books(self) -> tuple[dict[str, int], dict[str, Amounts], dict[str, Amounts], int]:
        return self.held, self.held_by_peer, self.borrowed_by_peer, self.borrowers

    def copy(self) -> "NodeAccount":
        held, by_peer, borrowed, borrowers = self.books
        return NodeAccount(self.node, dict(held), dict(by_peer), dict(borrowed), borrowers)

    def book(self, pod: PodRecord, sign: int) -> None:
        add_into(self.held, pod.held, sign)
        if borrows := BATCH_CPU in pod.held or BATCH_MEMORY in pod.held:
            self.borrowers += sign
        if pod.peer:
            _book(self.held_by_peer, pod, sign)
            if borrows:
                _book(self.borrowed_by_peer, pod, sign)


def accounts_of(pods: Iterable[PodRecord]) -> dict[str, NodeAccount]:
    accounts = defaultdict[str, NodeAccount](NodeAccount)
    for pod in pods:
        if pod.node:
            accounts[pod.node].book(pod, 1)
    return dict(accounts)


def _book(by_peer: dict[str, Amounts], pod: PodRecord, sign: int) -> None:
    # A new mapping, since a contribution shares the old one.
    own = dict(by_peer.pop(pod.peer, {}))
    add_into(own, pod.held, sign)
    if own:
        by_peer[pod.peer] = own


@dataclass(slots=True)
class Member:
    """A node in one of its pools."""

    node: NodeRecord
    account: NodeAccount
    pool: int
    """The pool's index."""
    is_idle: bool = False
    """Whether the pool is."""
    is_shared: bool = False
    """Whether the node is in both a firm pool and an idle one."""
    tolerated: bool = False
    """Whether the pool tolerates the node's taints."""
    is_contested: bool = False
    """Whether two pools can both use the node, and so split its slots and devices."""
    left_out: Unusable | None = None
    counted: Contribution = NOTHING
    """What the pool's totals include for this node."""

    def copy(self) -> "Member":
        kind = (self.is_idle, self.is_shared, self.tolerated, self.is_contested, self.left_out)
        return Member(self.node, self.account.copy(), self.pool, *kind, self.counted)

    def as_listed(self, amounts: Amounts) -> Amounts:
        """A node's or a pod's amounts, under the names that this pool offers them by."""
        return as_plain(amounts) if self.is_idle else without_batch(amounts) if self.is_shared else amounts

    @property
    def is_standing(self) -> bool:
        """Whether it is part of the pool's size. That it is full or left out changes nothing."""
        return self.node.ready and not self.node.cordoned and self.tolerated

    @property
    def size(self) -> Amounts:
        """The node's own allocatable, in an idle pool too."""
        return (
            without_batch(self.node.allocatable) if self.is_idle or self.is_shared else self.node.allocatable
        )

    @property
    def names(self) -> Amounts:
        """1 for each resource that the node adds to the pool's list."""
        return dict.fromkeys(self.size, 1)
