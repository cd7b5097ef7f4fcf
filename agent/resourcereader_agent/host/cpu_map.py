"""Which of the node's CPUs are set aside, and for whom."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass

from resourcereader.documents.typed.records import Record
from resourcereader.model.resources import CPU
from resourcereader_agent.host.kubelet import read_cpu_manager
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.topology import Cpu, read_topology
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.cpu_lists import Cpus, WrittenCpus
from resourcereader_agent.model.objects import AgentPod

_RESOURCE_STATUS = "scheduling.koordinator.sh/resource-status"
_TOPOLOGY_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class CpuMap:
    cpus: tuple[Cpu, ...]
    excluded: Cpus
    """Never all of them."""
    lsr: Cpus
    kubelet_is_static: bool


class _ResourceStatus(Record, frozen=True):
    cpuset: WrittenCpus = frozenset()


class CpuMaps:
    """Makes the map on demand. The topology is read once a minute, and the kubelet's state each time."""

    def __init__(self, host: Host, clock: Callable[[], float]) -> None:
        self._host = host
        self._clock = clock
        self._cpus: tuple[Cpu, ...] = ()
        self._read_at = -math.inf

    def current(self, reserved: Cpus, pods: Collection[AgentPod], *, parent: Cpus) -> CpuMap:
        """For a cgroup whose parent has these CPUs, or with none, any."""
        if self._clock() > self._read_at + _TOPOLOGY_SECONDS:
            self._cpus, self._read_at = read_topology(self._host.root), self._clock()
        manager, online = read_cpu_manager(self._host.kubelet_path), {cpu.id for cpu in self._cpus}
        out_of_reach = frozenset(online - (parent or online))
        by_kubelet = out_of_reach | manager.assigned | (online - (manager.shared or online))
        of_node = by_kubelet | reserved
        # If nothing would be left, the weakest claims go first.
        choices = (of_node | _claimed_by("LSE", pods), of_node, by_kubelet, out_of_reach)
        return CpuMap(
            cpus=self._cpus,
            excluded=next((each for each in choices if online - each), frozenset()),
            lsr=_claimed_by("LSR", pods),
            kubelet_is_static=manager.static,
        )


def _claimed_by(qos_class: str, pods: Collection[AgentPod]) -> Cpus:
    """Anybody can annotate a pod, so a claim counts only if the pod has requested that many cores."""
    claims = (
        claim.cpuset
        for pod in pods
        if (claim := annotated(pod, _RESOURCE_STATUS, _ResourceStatus))
        and pod.role.labelled_class == qos_class
        and len(claim.cpuset) * 1000 <= pod.requests.get(CPU, 0)
    )
    return frozenset[int]().union(*claims)
