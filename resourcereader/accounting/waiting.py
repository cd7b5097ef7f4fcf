"""What owners' unschedulable pods ask of each pool. It is worked out in a thread, on copies."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from resourcereader.accounting.eligibility import accepted
from resourcereader.accounting.monitor import ByPool, LocalMonitor
from resourcereader.concurrency.recomputation import Recomputation
from resourcereader.concurrency.tasks import in_thread
from resourcereader.kube.objects.pod_spec import Placement
from resourcereader.kube.objects.unbound_pods import UnboundPod, Wish
from resourcereader.model.changes import Change
from resourcereader.model.offers import PoolKey
from resourcereader.model.records import NodeRecord
from resourcereader.model.resources import Amounts, add_into, without_batch


class Waiting:
    """A pod counts in each pool that has a node on which it could run, if that node were empty."""

    def __init__(self, monitor: LocalMonitor) -> None:
        self._monitor = monitor
        self._wishes: Counter[Wish] = Counter()
        self._pools: Mapping[PoolKey, _EmptyNodes] | None = None
        sums = Recomputation(self._add_up)
        self.run, self.settled, self._mark_due = sums.run, sums.settled, sums.mark_due

    def __len__(self) -> int:
        return self._wishes.total()

    def apply_pods(self, changes: Iterable[Change[UnboundPod]]) -> None:
        for old, new in changes:
            for pod, sign in ((old, -1), (new, 1)):
                if pod and pod.wish:
                    self._wishes[pod.wish] += sign
                    if not self._wishes[pod.wish]:
                        del self._wishes[pod.wish]
                    self._mark_due()

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> None:
        if self._pools is not None and changes_placement(changes):
            self.forget_nodes()

    def forget_nodes(self) -> None:
        self._pools = None
        if self._wishes:
            self._mark_due()

    async def asked_of(self, other: LocalMonitor) -> ByPool:
        """What the same pods would ask of another monitor's pools."""
        return await self._sums_in(_empty_nodes_of(other))

    async def _add_up(self) -> None:
        if self._pools is None:
            self._pools = _empty_nodes_of(self._monitor)
        self._monitor.set_waiting(await self._sums_in(self._pools))

    async def _sums_in(self, pools: Mapping[PoolKey, "_EmptyNodes"]) -> ByPool:
        wishes = dict(self._wishes)

        def work() -> ByPool:
            groups: dict[Placement, list[tuple[Amounts, int]]] = {}
            for wish, pods in wishes.items():
                groups.setdefault(wish.placement, []).append((dict(wish.request), pods))
            return {key: pool.asked_by(groups) for key, pool in pools.items()}

        return await in_thread(work)


def _empty_nodes_of(monitor: LocalMonitor) -> dict[PoolKey, "_EmptyNodes"]:
    return {key: _EmptyNodes(nodes) for key, nodes in monitor.nodes_for_waiting().items()}


def changes_placement(changes: Iterable[Change[NodeRecord]]) -> bool:
    """A loan that moves does not."""
    return any(_outline(old) != _outline(new) for old, new in changes)


def _outline(node: NodeRecord | None) -> object:
    return node and (node.labels, node.taints, node.ready, node.cordoned, without_batch(node.allocatable))


class _EmptyNodes:
    """One pool's nodes. It keeps, for each placement that is still wanted, the largest that it accepts."""

    def __init__(self, nodes: Sequence[NodeRecord]) -> None:
        self._nodes = {node.key: node for node in nodes}
        self._largest: dict[Placement, list[Amounts]] = {}

    def asked_by(self, groups: Mapping[Placement, Sequence[tuple[Amounts, int]]]) -> Amounts:
        known, total = self._largest, dict[str, int]()
        self._largest = {each: known[each] if each in known else self._largest_for(each) for each in groups}
        for placement, sizes in self._largest.items():
            for request, pods in groups[placement] if sizes else ():
                if any(_holds(size, request) for size in sizes):
                    add_into(total, request, pods)
        return total

    def _largest_for(self, placement: Placement) -> list[Amounts]:
        if not (nodes := self._candidates(placement)):
            return []
        largest: list[Amounts] = []
        for size in (without_batch(node.allocatable) for node in accepted(nodes, placement)):
            if not any(_holds(other, size) for other in largest):
                largest = [*(other for other in largest if not _holds(size, other)), size]
        return largest

    def _candidates(self, placement: Placement) -> list[NodeRecord]:
        """A DaemonSet has a waiting pod for each full node, and each names its node."""
        if placement.affinity and not placement.affinity[1:]:
            for each in placement.affinity[0].name:
                if each.operator == "In":
                    return [self._nodes[name] for name in each.values if name in self._nodes]
        return list(self._nodes.values())


def _holds(size: Amounts, request: Amounts) -> bool:
    return all(units <= size.get(name, 0) for name, units in request.items())
