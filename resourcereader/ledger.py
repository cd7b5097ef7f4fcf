"""Running totals of what is free and what each peer holds.

An event costs the same in a cluster of any size: it touches one node's account. The totals cannot drift,
because they are integers, and a node's part in them is worked out afresh and replaces the part recorded.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from resourcereader.account import NOTHING, NodeAccount, contribution
from resourcereader.changes import Change
from resourcereader.records import NodeRecord, PodRecord
from resourcereader.resources import add_into


@dataclass(slots=True)
class Totals:
    free: dict[str, int] = field(default_factory=dict)
    own: dict[str, dict[str, int]] = field(default_factory=dict)
    """By peer."""
    named: dict[str, int] = field(default_factory=dict)
    """How many nodes name each resource, usable or not."""


@dataclass(slots=True)
class Movement:
    """Whose figures a batch of changes may have moved."""

    everyone: bool = False
    peers: set[str] = field(default_factory=set)


class Ledger:
    def __init__(self) -> None:
        self.totals = Totals()
        self._accounts: dict[str, NodeAccount] = {}

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> Movement:
        names_before = set(self.totals.named)
        touched = set()
        for old, new in changes:
            for node, sign in ((old, -1), (new, 1)):
                if node is None or node.virtual:
                    continue
                add_into(self.totals.named, dict.fromkeys(node.allocatable, 1), sign)
                self._account(node.key).node = node if sign > 0 else None
                touched.add(node.key)
        return self._settle(touched, Movement(everyone=self.totals.named.keys() != names_before))

    def apply_pods(self, changes: Iterable[Change[PodRecord]]) -> Movement:
        touched = set()
        for old, new in changes:
            for pod, sign in ((old, -1), (new, 1)):
                if pod is not None and pod.node:
                    self._account(pod.node).book(pod, sign)
                    touched.add(pod.node)
        return self._settle(touched, Movement())

    def _account(self, name: str) -> NodeAccount:
        if name not in self._accounts:
            self._accounts[name] = NodeAccount()
        return self._accounts[name]

    def _settle(self, names: Iterable[str], moved: Movement) -> Movement:
        for name in names:
            account = self._accounts[name]
            self._recount(account, moved)
            if account.node is None and not account.held:
                del self._accounts[name]
        return moved

    def _recount(self, account: NodeAccount, moved: Movement) -> None:
        totals, old = self.totals, account.counted
        new = account.counted = contribution(account.node, account) if account.node else NOTHING
        if new.free != old.free:
            add_into(totals.free, old.free, -1)
            add_into(totals.free, new.free)
            moved.everyone = True
        for peer in old.own.keys() | new.own.keys():
            before, after = old.own.get(peer, {}), new.own.get(peer, {})
            if before == after:
                continue
            own = totals.own.setdefault(peer, {})
            add_into(own, before, -1)
            add_into(own, after)
            if not own:
                del totals.own[peer]
            moved.peers.add(peer)
