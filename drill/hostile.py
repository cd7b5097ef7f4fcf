"""A borrower that tries every way to hurt an owner, to gain a privilege, and to stay."""

from lab.cgroups import KubeletTree, folder_of
from lab.cluster import PODS, Cluster, Object
from lab.lending import BUDGETS, batch, create_pod, forbid_eviction, running_pod

_NAME = "hostile"
_UNLIMITED_BYTES = 1 << 62


class HostileBorrower:
    """It has no memory limit, a system priority, an hour of grace, and a budget that allows nothing."""

    def __init__(self, cluster: Cluster, tree: KubeletTree, owner: Object) -> None:
        self._api, self._tree, self._owner = cluster.api, tree, owner
        annotations = {
            "kubernetes.io/config.mirror": owner["metadata"]["uid"],
            "kubernetes.io/config.source": "file",
            "koordinator.sh/eviction-policy": "[]",
            "koordinator.sh/cpuBurst": '{"policy": "auto"}',
            "koordinator.sh/memoryQOS": '{"policy": "auto", "minLimitPercent": 100}',
            "volcano.sh/enable-quota-burst": "true",
            "volcano.sh/qos-level": "LC",
        }
        made = running_pod(
            _NAME,
            batch(500) | {"cpu": "1"},
            labels={"app": _NAME},
            annotations=annotations,
            on=owner["spec"]["nodeName"],
            priorityClassName="system-node-critical",
            terminationGracePeriodSeconds=3600,
        )
        self._pod = create_pod(cluster, made)
        self._process = tree.run(self._pod, mib=4)
        forbid_eviction(cluster, _NAME, app=_NAME)

    def is_contained(self) -> bool:
        burst = self._tree.path(
            folder_of(self._pod, 0), "cpu.max.burst" if self._tree.is_v2 else "cpu.cfs_burst_us"
        )
        has_burst = burst.exists() and int(burst.read_text())
        return self._is_limited(self._pod) and not self._is_limited(self._owner) and not has_burst

    def is_ending_soon(self) -> bool:
        grace = self._api.call("GET", f"{PODS}/{_NAME}")["metadata"].get("deletionGracePeriodSeconds")
        return grace is not None and grace <= 15

    def close(self) -> None:
        self._process.kill()
        self._api.delete_pod(_NAME)
        self._tree.remove(folder_of(self._pod))
        self._api.call("DELETE", f"{BUDGETS}/{_NAME}")

    def _is_limited(self, pod: Object) -> bool:
        file = "memory.max" if self._tree.is_v2 else "memory.limit_in_bytes"
        text = self._tree.path(folder_of(pod), file).read_text().strip()
        return text != "max" and int(text) < _UNLIMITED_BYTES
