"""Answers `explain` and `fit` from the same readers that make the offer."""

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.advice.demand import Demand
from resourcereader.advice.explain import NodeSums, explain
from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit, fit
from resourcereader.advice.room import room_in
from resourcereader.model.offers import ResourceReader
from resourcereader.policy.scaler import Scaler


class Advisor:
    """`pools` must read the monitor before it first suspends, so that nodes and totals are of one moment."""

    def __init__(self, monitor: LocalMonitor, pools: ResourceReader, scaler: Scaler) -> None:
        self._monitor = monitor
        self._pools = pools
        self._scaler = scaler

    async def explain(self, cluster_id: str, *, nodes: bool) -> Explanation:
        sharing = self._scaler.sharing
        sums = {
            key: NodeSums(totals, cluster_id, with_nodes=nodes)
            for key, totals in self._monitor.totals().items()
        }
        return explain(await self._pools.read(cluster_id), sums, sharing, cluster_id)

    async def fit(self, demand: Demand, cluster_id: str) -> Fit:
        totals = self._monitor.totals()
        rooms = {
            pool.key: room_in(totals[pool.key].table(), demand.in_pool(pool)) for pool in self._monitor.pools
        }
        return fit(await self._scaler.read(cluster_id), rooms, demand)
