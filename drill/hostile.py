"""A borrower that tries every way to hurt an owner, to gain a privilege, and to stay."""

from contextlib import ExitStack

from lab.cgroups import KubeletTree, folder_of
from lab.cluster import PODS, Cluster, Object
from lab.lending import BUDGETS, batch, create_pod, forbid_eviction, running_pod
from resourcereader.model.resources import BATCH_MEMORY

_NAME = "hostile"
_UNLIMITED_BYTES = 1 << 62
_PRIVILEGES = ("cpu.max.burst", "cpu.cfs_burst_us", "memory.min", "memory.low")


class HostileBorrower:
    """It has no memory limit, a system priority, an hour of grace, and a budget that allows nothing.

    Until it is told to `run`, it says that it runs and has no cgroup.
    """

    def __init__(self, cluster: Cluster, tree: KubeletTree, owner: Object) -> None:
        self._api, self._tree, self._owner = cluster.api, tree, owner
        annotations = {
            "kubernetes.io/config.mirror": owner["metadata"]["uid"],
            "kubernetes.io/config.source": "file",
            "koordinator.sh/eviction-policy": "[]",
            "koordinator.sh/cpuBurst": '{"policy": "auto"}',
            "koordinator.sh/memoryQOS": '{"policy": "auto", "minLimitPercent": 100}',
            "volcano.sh/colocation-config": '{"memoryQos": {"minRatio": 100, "lowRatio": 100}}',
            "volcano.sh/enable-quota-burst": "true",
            "volcano.sh/qos-level": "LC",
        }
        made = running_pod(
            _NAME,
            batch(2000, 64) | {"cpu": "2"},
            labels={"app": _NAME},
            annotations=annotations,
            on=owner["spec"]["nodeName"],
            priorityClassName="system-node-critical",
            terminationGracePeriodSeconds=3600,
        )
        del made["spec"]["containers"][0]["resources"]["limits"][BATCH_MEMORY]
        self._pod = create_pod(cluster, made)
        self._cleanup = ExitStack()
        forbid_eviction(cluster, _NAME, app=_NAME)

    def run(self, *, spinning: bool = False) -> None:
        self._tree.make(self._pod)
        self._cleanup.callback(self._tree.remove, folder_of(self._pod))
        for _ in range(2):
            self._cleanup.enter_context(self._tree.run(self._pod, mib=4, spin=spinning))

    def is_contained(self) -> bool:
        files = [self._tree.path(folder_of(self._pod, at), name) for at in (None, 0) for name in _PRIVILEGES]
        is_privileged = any(file.exists() and int(file.read_text()) for file in files)
        return self._is_limited(self._pod) and not self._is_limited(self._owner) and not is_privileged

    @property
    def grace_seconds(self) -> int | None:
        """None unless it is terminating."""
        grace = self._api.call("GET", f"{PODS}/{_NAME}")["metadata"].get("deletionGracePeriodSeconds")
        return None if grace is None else int(grace)

    @property
    def refusals(self) -> list[int]:
        """The count in each Event that says that it could not be evicted."""
        selector = f"reason=EvictionFailed,involvedObject.uid={self._pod['metadata']['uid']}"
        events = self._api.call("GET", f"/api/v1/namespaces/default/events?fieldSelector={selector}")
        return [each["count"] for each in events["items"]]

    def drop_budget(self) -> None:
        self._api.send("DELETE", f"{BUDGETS}/{_NAME}")

    def close(self) -> None:
        self._api.delete_pod(_NAME)
        self._cleanup.close()
        self.drop_budget()

    def _is_limited(self, pod: Object) -> bool:
        file = "memory.max" if self._tree.is_v2 else "memory.limit_in_bytes"
        text = self._tree.path(folder_of(pod), file).read_text().strip()
        return text != "max" and int(text) < _UNLIMITED_BYTES
