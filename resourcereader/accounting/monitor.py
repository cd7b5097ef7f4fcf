"""The reader for this cluster's own nodes."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from resourcereader.accounting.ledger import Ledger, Movement, Totals
from resourcereader.accounting.live_reports import LiveReports
from resourcereader.accounting.neighbours import Neighbours
from resourcereader.accounting.node_account import Member, NodeAccount
from resourcereader.accounting.pool_matcher import NodePool, PoolMatcher
from resourcereader.model.changes import Change
from resourcereader.model.errors import UnavailableError
from resourcereader.model.offers import (
    ALL_CLUSTERS,
    Notifier,
    Notifiers,
    Offer,
    Pool,
    PoolKey,
    Stock,
)
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.resources import CPU, MEMORY, PODS, Amounts, add_into, quantities_of

ByPool = Mapping[PoolKey, Amounts]

STILL_READING = "the cluster's nodes and pods have not been read yet"
# With no node to name them, these still have to reach the peer as 0.
_ALWAYS_NAMED = (CPU, MEMORY, PODS)


class PoolView:
    """One pool between two changes. A peer gets the same object each time, so work on it can be kept."""

    def __init__(self, pool: NodePool, totals: Totals, waiting: Amounts) -> None:
        self.held: Mapping[str, Amounts] = dict(totals.held)
        """By peer."""
        self._pool = pool
        self._stock = Stock(dict(totals.free), dict(totals.own), totals.size.now(), waiting)
        self._named = dict.fromkeys(totals.named or _ALWAYS_NAMED, 0)
        self._seen: dict[str, Pool] = {}

    def seen_by(self, cluster_id: str) -> Pool:
        peer = cluster_id if cluster_id in self._stock.own else ALL_CLUSTERS
        if peer not in self._seen:
            own, amounts = self._stock.own.get(peer, {}), dict(self._stock.free)
            add_into(amounts, own)
            self._seen[peer] = Pool(
                name=self._pool.name,
                prefix=self._pool.prefix,
                resources=quantities_of(self._named | amounts),
                own=quantities_of(own),
                is_idle=self._pool.is_idle,
                stock=self._stock,
            )
        return self._seen[peer]


class LocalMonitor:
    """Offers `free + own` in each pool. It is unavailable until a feed has filled it."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self.neighbours = Neighbours()
        self._views: dict[int, PoolView] = {}
        self.on_movement: list[Callable[[Movement], None]] = []
        self._notify = Notifiers()
        self.reports = LiveReports(lambda changes: self._announce(self._ledger.apply_nodes(changes)))
        self.unknown_because: str | None = STILL_READING
        self._asked: ByPool = {}

    async def read(self, cluster_id: str) -> Offer:
        if self.unknown_because is not None:
            raise UnavailableError(self.unknown_because)
        return Offer(tuple(self._view(index).seen_by(cluster_id) for index in range(len(self._ledger.pools))))

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        """Nothing is kept for a peer without pods, and the accounts follow pods alone."""

    @property
    def pools(self) -> Sequence[NodePool]:
        return self._ledger.pools

    def totals(self) -> dict[PoolKey, Totals]:
        """The live accounts, to be read before the next `await`."""
        return {pool.key: totals for pool, totals in zip(self.pools, self._ledger.totals, strict=True)}

    def views(self) -> dict[PoolKey, PoolView]:
        """Later changes leave these alone."""
        return {pool.key: self._view(index) for index, pool in enumerate(self.pools)}

    @property
    def accounts(self) -> Mapping[str, NodeAccount]:
        return self._ledger.accounts

    def members_of(self, node: str) -> Sequence[Member]:
        return self._ledger.members_of(node)

    def held_on(self, node: str) -> Amounts:
        """By all the pods that are bound to it."""
        return self._ledger.held_on(node)

    @property
    def matcher(self) -> PoolMatcher:
        return self._ledger.matcher

    def regroup(self, pools: Sequence[NodePool], prepared: PoolMatcher | None = None) -> None:
        if tuple(pools) != self._ledger.pools:
            before = self._ledger.totals
            self._ledger.regroup(pools, prepared)
            self._views.clear()
            holders = {peer for totals in (*before, *self._ledger.totals) for peer in totals.held}
            self._announce(Movement(everyone=True, peers=holders))

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> None:
        self.reports.apply_nodes(changes)

    def apply_pods(self, changes: Iterable[Change[PodRecord]]) -> None:
        moved = self._ledger.apply_pods(changes)
        self.neighbours.apply(moved.pods)
        self._announce(moved)

    def replace_pods(self, booked: Mapping[str, NodeAccount], why: Sequence[Change[PodRecord]] = ()) -> None:
        """`why` is only passed on to `on_movement`."""
        moved = self._ledger.replace_pods(booked)
        moved.pods = why
        self._announce(moved)

    def set_unknown(self, because: str | None) -> None:
        """Says why the ledger cannot be trusted, or with None that it can."""
        if because != self.unknown_because:
            self.unknown_because = because
            self._notify(ALL_CLUSTERS)

    def _view(self, index: int) -> PoolView:
        if index not in self._views:
            pool = self._ledger.pools[index]
            waiting = self._asked.get(pool.key, {}) if pool.minds_waiting else {}
            self._views[index] = PoolView(pool, self._ledger.totals[index], waiting)
        return self._views[index]

    def nodes_for_waiting(self) -> dict[PoolKey, list[NodeRecord]]:
        return {
            pool.key: [member.node for member in totals.members.values() if member.is_standing]
            for pool, totals in zip(self.pools, self._ledger.totals, strict=True)
            if pool.minds_waiting
        }

    def set_waiting(self, asked: ByPool) -> None:
        before, self._asked = self._asked, asked
        moved = {
            at for at, pool in enumerate(self.pools) if before.get(pool.key, {}) != asked.get(pool.key, {})
        }
        self._announce(Movement(everyone=bool(moved), pools=moved))

    def _announce(self, moved: Movement) -> None:
        for index in moved.pools:
            self._views.pop(index, None)
        for listener in self.on_movement:
            listener(moved)
        if moved.everyone:
            self._notify(ALL_CLUSTERS)
        for peer in moved.peers:
            self._notify(peer)
