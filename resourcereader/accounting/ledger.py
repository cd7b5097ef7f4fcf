"""Running totals, for each pool, of what is free and what each peer holds.

An event costs the same in a cluster of any size: it touches one node's account. The totals cannot drift,
because they are integers, and a node's part in them is worked out afresh and replaces the part recorded.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from resourcereader.accounting.node_account import NOTHING, Contribution, Member, NodeAccount
from resourcereader.accounting.node_rules import contribution
from resourcereader.accounting.node_table import NodeTable
from resourcereader.model.changes import Change
from resourcereader.model.offers import PoolKey, pool_key
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import Amounts, add_into
from resourcereader.model.selectors import Selector, Toleration, matches, tolerates


@dataclass(frozen=True, slots=True, kw_only=True)
class NodePool:
    """A node belongs to the first firm pool and the first idle pool that match it."""

    name: str = ""
    prefix: str = ""
    selector: Selector = ()
    tolerations: tuple[Toleration, ...] = ()
    is_idle: bool = False
    """It has what agents lend. A firm pool has what the scheduler has not given out."""

    @property
    def key(self) -> PoolKey:
        return pool_key(self.name, self.prefix)

    def shadows(self, later: "NodePool") -> bool:
        return self.is_idle == later.is_idle and set(self.selector) <= set(later.selector)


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
    """Takes changes of nodes and pods in any order, and says whose offers each batch may have moved."""

    def __init__(self, pools: Sequence[NodePool] = ALL_NODES) -> None:
        self._accounts: dict[str, NodeAccount] = {}
        self.regroup(pools)

    def regroup(self, pools: Sequence[NodePool]) -> None:
        self.pools = tuple(pools)
        self.totals = tuple(Totals() for _ in pools)
        self._members: dict[str, tuple[Member, ...]] = {}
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

    def held_on(self, node: str) -> Amounts:
        return self._accounts[node].held if node in self._accounts else {}

    def _account(self, name: str) -> NodeAccount:
        if name not in self._accounts:
            self._accounts[name] = NodeAccount()
        return self._accounts[name]

    def _set_node(self, name: str, node: NodeRecord | None, moved: Movement) -> None:
        account = self._account(name)
        before = {member.pool: member for member in self._members.pop(name, ())}
        pools = self._pools_of(node) if node else []
        names_before = {index: set(self.totals[index].named) for index in (*before, *pools)}
        for index, member in before.items():
            totals = self.totals[index]
            add_into(totals.named, member.names, -1)
            if index not in pools:
                self._count(member, NOTHING, moved)
                del totals.members[name]
                totals.kept_table = None
        account.node = node
        if node is not None:
            joined = (self._join(index, node, account, is_shared=len(pools) > 1) for index in pools)
            self._members[name] = members = tuple(joined)
            for member in members:
                member.is_contested = sum(each.tolerated for each in members) > 1
        for index, names in names_before.items():
            if self.totals[index].named.keys() != names:
                moved.everyone = True
                moved.pools.add(index)

    def _pools_of(self, node: NodeRecord) -> list[int]:
        first: dict[bool, int] = {}
        for index, pool in enumerate(self.pools):
            if pool.is_idle not in first and matches(pool.selector, node.labels):
                first[pool.is_idle] = index
        return list(first.values())

    def _join(self, index: int, node: NodeRecord, account: NodeAccount, *, is_shared: bool) -> Member:
        pool, totals = self.pools[index], self.totals[index]
        if node.key not in totals.members:
            totals.members[node.key], totals.kept_table = Member(node, account, index, pool.is_idle), None
        member = totals.members[node.key]
        member.node, member.is_shared = node, is_shared
        member.tolerated = tolerates(pool.tolerations, node.taints)
        add_into(totals.named, member.names)
        return member

    def _settle(self, name: str, moved: Movement) -> None:
        for member in self._members.get(name, ()):
            self._count(member, contribution(member), moved)
            if table := self.totals[member.pool].kept_table:
                table.refresh(name)
        account = self._accounts[name]
        if account.node is None and not account.held:
            del self._accounts[name]

    def _count(self, member: Member, new: Contribution, moved: Movement) -> None:
        pool, totals, old = member.pool, self.totals[member.pool], member.counted
        member.counted = new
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
