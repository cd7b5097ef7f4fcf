"""The node that lends: its owners and borrowers, with real processes, and a kubelet's part in their lives."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from kubernetes.utils import parse_quantity

from drill.hostile import HostileBorrower
from drill.settings import CPU_SQUEEZE, CPU_SQUEEZE_MARKS, LENDER, POOL_LABEL, SQUEEZE_LABEL
from lab.cgroups import KubeletTree, folder_of
from lab.cluster import NODES, PODS, Cluster, Object
from lab.lending import OPT_IN, batch, create_pod, lending_node, running_pod
from lab.processes import Process
from resourcereader.model.resources import BATCH_CPU

NODE_NAME = "lender"
BORROWERS = 2
_BORROWED_MILLICORES = 500
_BORROWER = {"koordinator.sh/qosClass": "BE"}
# The agent sees the whole host's memory. This puts it near 5%: over a squeeze, and far from other limits.
_CAPACITY_OVER_USE = 20


class Lender:
    def __init__(self, cluster: Cluster, tree: KubeletTree) -> None:
        self.evicted = 0
        self._is_reserved = False
        self._cluster = cluster
        self._tree = tree
        self._borrowers: dict[str, tuple[Object, Process]] = {}
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        node = lending_node("100", f"{_host_memory_used_kib() * _CAPACITY_OVER_USE}Ki", NODE_NAME)
        node["metadata"]["labels"][POOL_LABEL] = LENDER
        cluster.api.create(node)
        owners = (
            # Only what is reserved and idle is offered as a batch resource.
            running_pod("guaranteed-owner", {"cpu": "90", "memory": "64Mi"}, on=NODE_NAME),
            running_pod("burstable-owner", {"cpu": "1"}, limits=False, on=NODE_NAME),
            running_pod("best-effort-owner", on=NODE_NAME),
        )
        self.owners = {each["metadata"]["name"]: self._run(each, mib=16) for each in owners}

    def squeeze(self, how: str | None) -> None:
        marks = CPU_SQUEEZE_MARKS if how == CPU_SQUEEZE else dict.fromkeys(CPU_SQUEEZE_MARKS)
        metadata = {"labels": {SQUEEZE_LABEL: how}, "annotations": marks}
        self._cluster.api.call("PATCH", f"{NODES}/{NODE_NAME}", {"metadata": metadata})

    def squeeze_unless_reserved(self, how: str) -> None:
        with self._lock:
            if not self._is_reserved:
                self.squeeze(how)

    @contextmanager
    def reserved(self) -> Iterator[None]:
        """For a fault that needs to know what the pressure is. It begins with none."""
        with self._lock:
            self._is_reserved = True
            self.squeeze(None)
        try:
            yield
        finally:
            self._is_reserved = False

    def tend(self) -> None:
        """Ends the borrowers that were evicted or only half made, and starts others in their place."""
        with self._lock:
            listed = self._cluster.api.call("GET", f"{PODS}?labelSelector=koordinator.sh/qosClass=BE")
            for metadata in (each["metadata"] for each in listed["items"]):
                name = metadata["name"]
                self.evicted += name in self._borrowers and "deletionTimestamp" in metadata
                if name not in self._borrowers or "deletionTimestamp" in metadata:
                    self._end(name)
            while len(self._borrowers) < BORROWERS:
                self._start_borrower()

    def replace_borrower(self) -> Object:
        with self._lock:
            self.tend()
            self._end(next(iter(self._borrowers)))
            return self._start_borrower()

    def opt_in(self, wanted: bool) -> None:
        labels = OPT_IN if wanted else dict.fromkeys(OPT_IN)
        self._cluster.api.call("PATCH", f"{NODES}/{NODE_NAME}", {"metadata": {"labels": labels}})

    def has_room_for_borrowers(self) -> bool:
        """By node status. Borrowers together never request ten cores, and the loan is far more."""
        status = self._cluster.api.call("GET", f"{NODES}/{NODE_NAME}")["status"]
        shown = (status[part].get(BATCH_CPU, "0") for part in ("capacity", "allocatable"))
        return any(parse_quantity(each) > 10_000 for each in shown)

    def hostile_borrower(self) -> HostileBorrower:
        return HostileBorrower(self._cluster, self._tree, self.owners["burstable-owner"][0])

    def is_limited(self, borrower: Object) -> bool:
        """Only the agent turns a batch limit into a quota."""
        file = self._tree.path(folder_of(borrower, 0), "cpu.max" if self._tree.is_v2 else "cpu.cfs_quota_us")
        return file.read_text().split()[0] == str(_BORROWED_MILLICORES * 100)

    def _start_borrower(self) -> Object:
        name = f"borrower-{next(self._numbers)}"
        made = running_pod(name, batch(_BORROWED_MILLICORES, 64), labels=_BORROWER, on=NODE_NAME)
        self._borrowers[name] = self._run(made, mib=4)
        return self._borrowers[name][0]

    def _run(self, made: Object, *, mib: int) -> tuple[Object, Process]:
        stored = create_pod(self._cluster, made)
        return stored, self._tree.run(stored, mib=mib)

    def _end(self, name: str) -> None:
        if name in self._borrowers:
            stored, process = self._borrowers.pop(name)
            process.kill()
            self._tree.remove(folder_of(stored))
        self._cluster.api.delete_pod(name)


def _host_memory_used_kib() -> int:
    lines = (line.split() for line in Path("/proc/meminfo").read_text().splitlines())
    kib = {words[0]: int(words[1]) for words in lines}
    return kib["MemTotal:"] - kib["MemAvailable:"]
