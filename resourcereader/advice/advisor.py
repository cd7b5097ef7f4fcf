"""Answers `explain` and `fit` from the same readers that make the offer."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.advice.counting import Nodes, fit, limits_of
from resourcereader.advice.demand import Demand
from resourcereader.advice.explain import NodeSums, explain, node_details
from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit
from resourcereader.advice.placement.scene import Scene
from resourcereader.advice.together import Part, WholeFit, whole_fit
from resourcereader.concurrency.side_work import SideWork
from resourcereader.model.offers import Offer, ResourceReader
from resourcereader.policy.scaler import Scaler


class Advisor:
    """It copies what it needs of the nodes, and works on that copy beside the event loop.

    `pools` must read the monitor before it first suspends, so that nodes and totals are of one moment.
    """

    def __init__(
        self,
        monitor: LocalMonitor,
        pools: ResourceReader,
        scaler: Scaler,
        around: Callable[[], Surroundings] = Surroundings,
    ) -> None:
        self._around = around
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
        offer, nodes, scene = await self.copies_for([demand], cluster_id)
        return await self.side.run(
            lambda: fit(offer, nodes, scene, demand, limits_of(demand, scene)), is_short=demand.is_plain
        )

    async def fit_whole(self, parts: Sequence[Part], cluster_id: str) -> WholeFit:
        offer, nodes, scene = await self.copies_for([part.demand for part in parts], cluster_id)
        return await self.side.run(lambda: whole_fit(parts, offer, nodes, scene))

    async def copies_for(self, demands: Sequence[Demand], cluster_id: str) -> tuple[Offer, Nodes, Scene]:
        monitor = self._monitor
        neighbours = monitor.neighbours.view(
            with_identities=any(each.rules.looks_at_pods for each in demands)
        )
        nodes, scene = (
            self._nodes_for(demands),
            Scene(dict(monitor.reports.nodes), neighbours, self._around()),
        )
        return await self._scaler.read(cluster_id), nodes, scene

    def _nodes_for(self, demands: Sequence[Demand]) -> Nodes:
        totals, labels = self._monitor.totals(), set().union(*(each.placement.label_keys for each in demands))
        firm = {name for each in demands for name in each.request}
        idle = {name for each in demands for name in each.request_as_borrower}
        return {
            pool.key: (pool, totals[pool.key].table().columns(labels, idle if pool.is_idle else firm))
            for pool in self._monitor.pools
        }
