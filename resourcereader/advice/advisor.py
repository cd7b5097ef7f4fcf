"""Answers `explain` and `fit` from the same readers that make the offer."""

from collections.abc import Sequence
from dataclasses import replace

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.advice.demand import Demand
from resourcereader.advice.explain import NodeSums, explain, node_details
from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit, fit
from resourcereader.advice.room import room_in
from resourcereader.advice.together import Nodes, Part, WholeFit, whole_fit
from resourcereader.concurrency.side_work import SideWork
from resourcereader.model.offers import Offer, ResourceReader
from resourcereader.policy.scaler import Scaler


class Advisor:
    """It copies what it needs of the nodes, and works on that copy beside the event loop.

    `pools` must read the monitor before it first suspends, so that nodes and totals are of one moment.
    """

    def __init__(self, monitor: LocalMonitor, pools: ResourceReader, scaler: Scaler) -> None:
        self.side = SideWork()
        self._monitor = monitor
        self._pools = pools
        self._scaler = scaler

    async def explain(self, cluster_id: str, *, nodes: bool, after: str = "", most: int = 0) -> Explanation:
        """`most` limits the nodes. A page that begins `after` a name has nodes and no lines."""
        sharing = self._scaler.sharing
        totals = {key: each.copy() for key, each in self._monitor.totals().items()}
        offer = await self._pools.read(cluster_id)

        def work() -> Explanation:
            details, more_after = node_details(totals, after, most) if nodes else ({}, "")
            sums = None if after else {key: NodeSums(each, cluster_id) for key, each in totals.items()}
            return replace(explain(offer, sums, details, sharing, cluster_id), more_after=more_after)

        return await self.side.run(work)

    async def fit(self, demand: Demand, cluster_id: str) -> Fit:
        nodes = self._nodes_for([demand])
        offer = await self._scaler.read(cluster_id)
        return await self.side.run(lambda: _fit(offer, nodes, demand), is_short=demand.is_plain)

    async def fit_whole(self, parts: Sequence[Part], cluster_id: str) -> WholeFit:
        nodes = self._nodes_for([part.demand for part in parts])
        offer = await self._scaler.read(cluster_id)
        return await self.side.run(
            lambda: whole_fit(parts, [_fit(offer, nodes, part.demand) for part in parts], offer, nodes)
        )

    def _nodes_for(self, demands: Sequence[Demand]) -> Nodes:
        totals, labels = self._monitor.totals(), set().union(*(each.placement.label_keys for each in demands))
        firm = {name for each in demands for name in each.request}
        idle = {name for each in demands for name in each.request_as_borrower}
        return {
            pool.key: (pool, totals[pool.key].table().columns(labels, idle if pool.is_idle else firm))
            for pool in self._monitor.pools
        }


def _fit(offer: Offer, nodes: Nodes, demand: Demand) -> Fit:
    return fit(
        offer, {key: room_in(columns, demand.in_pool(pool)) for key, (pool, columns) in nodes.items()}, demand
    )
