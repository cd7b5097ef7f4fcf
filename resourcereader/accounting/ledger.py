"""Running totals, for each pool, of what is free and what each peer holds.

An event costs the same in a cluster of any size: it touches one node's account. The totals cannot drift,
because they are integers, and a node's part in them is worked out afresh and replaces the part recorded.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from resourcereader.accounting.node_account import NOTHING, Contribution, NodeAccount, contribution
from resourcereader.accounting.node_table import Member, NodeTable
from resourcereader.model.changes import Change
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import add_into
from resourcereader.model.selectors import Selector, Toleration, matches, tolerates


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePool:
    name: str = ""
    prefix: str = ""
    selector: Selector = ()
    tolerations: tuple[Toleration, ...] = ()


ALL_NODES = (NodePool(),)


@dataclass(slots=True)
class Totals:
    free: dict[str, int] = field(default_factory=dict)
    own: dict[str, dict[str, int]] = field(default_factory=dict)
    """By peer."""
    named: dict[str, int] = field(default_factory=dict)
    """How many nodes name each resource, usable or not."""
    members: dict[str, Member] = field(default_factory=dict)
    kept_table: NodeTable | None = None

    def table(self) -> NodeTable:
        if self.kept_table is None:
            self.kept_table = NodeTable(self.members)
        return self.kept_table


@dataclass(slots=True)
class Movement:
    """Whose figures a batch of changes may have moved, and in which pools."""

    everyone: bool = False
    peers: set[str] = field(default_factory=set)
    pools: set[int] = field(default_factory=set)


class Ledger:
    def __init__(self, pools: Sequence[NodePool] = ALL_NODES) -> None:
        self._accounts: dict[str, NodeAccount] = {}
        self.regroup(pools)

    def regroup(self, pools: Sequence[NodePool]) -> None:
        """A node belongs to the first pool that matches it."""
        self.pools = tuple(pools)
        self.totals = tuple(Totals() for _ in pools)
        for account in self._accounts.values():
            account.pool, account.counted = None, NOTHING
        self.apply_nodes([(None, account.node) for account in self._accounts.values() if account.node])

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> Movement:
        moved = Movement()
        for old, new in changes:
            if (either := new or old) is not None:
                self._set_node(either.key, None if new is None or new.virtual else new, moved)
                self._settle(either.key, moved)
        return moved

    def apply_pods(self, changes: Iterable[Change[PodRecord]]) -> Movement:
        moved, touched = Movement(), set()
        for old, new in changes:
            for pod, sign in ((old, -1), (new, 1)):
                if pod is not None and pod.node:
                    self._account(pod.node).book(pod, sign)
                    touched.add(pod.node)
        for name in touched:
            self._settle(name, moved)
        return moved

    def _account(self, name: str) -> NodeAccount:
        if name not in self._accounts:
            self._accounts[name] = NodeAccount()
        return self._accounts[name]

    def _set_node(self, name: str, node: NodeRecord | None, moved: Movement) -> None:
        account = self._account(name)
        pool = self._pool_of(node) if node else None
        names_before = {
            index: set(self.totals[index].named) for index in (account.pool, pool) if index is not None
        }
        if account.pool is not None:
            totals = self.totals[account.pool]
            previous, _ = totals.members[name]
            add_into(totals.named, dict.fromkeys(previous.allocatable, 1), -1)
            if pool != account.pool:
                self._count(account, account.pool, NOTHING, moved)
                del totals.members[name]
                totals.kept_table = None
        account.node, account.pool = node, pool
        if node is not None and pool is not None:
            totals = self.totals[pool]
            if name not in totals.members:
                totals.kept_table = None
            totals.members[name] = (node, account)
            add_into(totals.named, dict.fromkeys(node.allocatable, 1))
            account.tolerated = tolerates(self.pools[pool].tolerations, node.taints)
        for index, names in names_before.items():
            if self.totals[index].named.keys() != names:
                moved.everyone = True
                moved.pools.add(index)

    def _pool_of(self, node: NodeRecord) -> int | None:
        return next(
            (index for index, pool in enumerate(self.pools) if matches(pool.selector, node.labels)), None
        )

    def _settle(self, name: str, moved: Movement) -> None:
        account = self._accounts[name]
        if account.node is not None and account.pool is not None:
            self._count(account, account.pool, contribution(account.node, account), moved)
            if table := self.totals[account.pool].kept_table:
                table.refresh(name)
        elif account.node is None and not account.held:
            del self._accounts[name]

    def _count(self, account: NodeAccount, pool: int, new: Contribution, moved: Movement) -> None:
        totals, old = self.totals[pool], account.counted
        account.counted = new
        if new.free != old.free:
            add_into(totals.free, old.free, -1)
            add_into(totals.free, new.free)
            moved.everyone = True
            moved.pools.add(pool)
        for peer in old.own.keys() | new.own.keys():
            before, after = old.own.get(peer, {}), new.own.get(peer, {})
            if before == after:
                continue
            # A new mapping, so that a copy of `totals.own` need not be deep.
            own = dict(totals.own.pop(peer, {}))
            add_into(own, before, -1)
            add_into(own, after)
            if own:
                totals.own[peer] = own
            moved.peers.add(peer)
            moved.pools.add(pool)
