"""Running totals, for each pool, of what is free and what each peer holds.

An event costs the same in a cluster of any size: it touches one node's account. The totals cannot drift,
because they are integers, and a node's part in them is worked out afresh and replaces the part recorded.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from resourcereader.accounting.node_account import NOTHING, Contribution, Member, NodeAccount, Unusable
from resourcereader.accounting.node_rules import contribution
from resourcereader.accounting.node_table import NodeTable
from resourcereader.accounting.pool_matcher import NodePool, PoolMatcher
from resourcereader.accounting.pool_size import PoolSize
from resourcereader.model.changes import Change
from resourcereader.model.records import RECLAIMED_LABEL, NodeRecord, PodRecord
from resourcereader.model.resources import Amounts, add_into
from resourcereader.model.selectors import tolerates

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
    size: PoolSize = field(default_factory=PoolSize)
    held: dict[str, dict[str, int]] = field(default_factory=dict)
    """By peer. See `Contribution.held`."""

    def table(self) -> NodeTable:
        if self.kept_table is None:
            self.kept_table = NodeTable(self.members)
        return self.kept_table

    def copy(self) -> "Totals":
        """One that later events leave alone."""
        members = {name: member.copy() for name, member in self.members.items()}
        return Totals(dict(self.free), dict(self.own), dict(self.named), members)


@dataclass(slots=True)
class Movement:
    """Whose figures a batch of changes may have moved, and in which pools."""

    everyone: bool = False
    peers: set[str] = field(default_factory=set)
    pools: set[int] = field(default_factory=set)
    recounts: list[tuple[Member, Contribution, Contribution]] = field(default_factory=list)
    """Each node whose part in a pool differs, with that part before and after."""
    nodes: Sequence[Change[NodeRecord]] = ()
    pods: Sequence[Change[PodRecord]] = ()


class Ledger:
    """Takes changes of nodes and pods in any order, and says whose offers each batch may have moved."""

    def __init__(self, pools: Sequence[NodePool] = ALL_NODES) -> None:
        self._accounts: dict[str, NodeAccount] = {}
        self.regroup(pools)

    def regroup(self, pools: Sequence[NodePool], prepared: PoolMatcher | None = None) -> None:
        self.matcher = prepared or PoolMatcher(pools)
        self.pools = tuple(pools)
        self.totals = tuple(Totals(size=PoolSize(pool.spare_nodes)) for pool in pools)
        self._members: dict[str, tuple[Member, ...]] = {}
        self.apply_nodes([(None, account.node) for account in self._accounts.values() if account.node])

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> Movement:
        moved = Movement(nodes=list(changes))
        for old, new in moved.nodes:
            if (either := new or old) is not None:
                self._set_node(either.key, None if new is None or new.virtual else new, moved)
                self._settle(either.key, moved)
        return moved

    def apply_pods(self, changes: Iterable[Change[PodRecord]]) -> Movement:
        moved, touched = Movement(pods=list(changes)), set()
        for old, new in moved.pods:
            for pod, sign in ((old, -1), (new, 1)):
                if pod is not None and pod.node:
                    self._account(pod.node).book(pod, sign)
                    touched.add(pod.node)
        for name in touched:
            self._settle(name, moved)
        return moved

    def replace_pods(self, booked: Mapping[str, NodeAccount]) -> Movement:
        """Takes all pods at once, as `accounts_of` gives them. The cost goes with the nodes."""
        moved = Movement()
        for name in self._accounts.keys() | booked.keys():
            account, new = self._account(name), booked.get(name) or NodeAccount()
            if account.books != new.books:
                account.held, account.held_by_peer, account.borrowed_by_peer, account.borrowers = new.books
                self._settle(name, moved)
        return moved

    @property
    def accounts(self) -> Mapping[str, NodeAccount]:
        return self._accounts

    def members_of(self, node: str) -> Sequence[Member]:
        return self._members.get(node, ())

    def held_on(self, node: str) -> Amounts:
        return self._accounts[node].held if node in self._accounts else {}

    def _account(self, name: str) -> NodeAccount:
        if name not in self._accounts:
            self._accounts[name] = NodeAccount()
        return self._accounts[name]

    def _set_node(self, name: str, node: NodeRecord | None, moved: Movement) -> None:
        account = self._account(name)
        before = {member.pool: member for member in self._members.pop(name, ())}
        pools = self.matcher.pools_of(node) if node else ()
        if node is None:
            self.matcher.forget(name)
        names_before = {index: set(self.totals[index].named) for index in (*before, *pools)}
        sizes_before = list(map(_part_in_size, before.values()))
        for index, member in before.items():
            totals = self.totals[index]
            totals.size.add(member, -1)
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
                self.totals[member.pool].size.add(member, 1)
        if sizes_before != list(map(_part_in_size, self._members.get(name, ()))):
            moved.everyone = True
            moved.pools.update(names_before)
        for index, names in names_before.items():
            if self.totals[index].named.keys() != names:
                moved.everyone = True
                moved.pools.add(index)

    def _join(self, index: int, node: NodeRecord, account: NodeAccount, *, is_shared: bool) -> Member:
        pool, totals = self.pools[index], self.totals[index]
        if node.key not in totals.members:
            totals.members[node.key], totals.kept_table = Member(node, account, index, pool.is_idle), None
        member = totals.members[node.key]
        member.node, member.is_shared = node, is_shared
        member.tolerated = tolerates(pool.tolerations, node.taints)
        is_leaving = pool.skips_leaving and node.is_leaving
        member.left_out = (
            Unusable.RECLAIMED if RECLAIMED_LABEL in node.labels else Unusable.LEAVING if is_leaving else None
        )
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
        if new.held != old.held or new.own != old.own:
            moved.peers |= _swap(totals.own, old.own, new.own) | _swap(totals.held, old.held, new.held)
            moved.pools.add(pool)
        if pool in moved.pools and new != old:
            moved.recounts.append((member, old, new))


def _swap(
    totals: dict[str, dict[str, int]], old: Mapping[str, Amounts], new: Mapping[str, Amounts]
) -> set[str]:
    """Replaces one node's part in each peer's total, and gives the peers for which it differs."""
    peers = {peer for peer in old.keys() | new.keys() if old.get(peer, {}) != new.get(peer, {})}
    for peer in peers:
        # A new mapping, so that a copy of the totals need not be deep.
        total = dict(totals.pop(peer, {}))
        add_into(total, old.get(peer, {}), -1)
        add_into(total, new.get(peer, {}))
        if total:
            totals[peer] = total
    return peers


def _part_in_size(member: Member) -> object:
    return member.is_standing and (member.pool, member.size, member.left_out, member.is_contested)
