"""Which of the node's CPUs are set aside, and for whom."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from resourcereader.model.resources import CPU, parse_amount, scheduler_units
from resourcereader_agent.host.cpu_lists import Cpus, parse_cpus
from resourcereader_agent.host.kubelet import read_cpu_manager
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.topology import Cpu, read_topology
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.objects import AgentNode, AgentPod
from resourcereader_agent.model.roles import labelled_class

_RESERVATION = "node.koordinator.sh/reservation"
_SYSTEM_QOS = "node.koordinator.sh/system-qos-resource"
_RESOURCE_STATUS = "scheduling.koordinator.sh/resource-status"
_TOPOLOGY_SECONDS = 60


@dataclass(frozen=True, kw_only=True)
class CpuMap:
    cpus: tuple[Cpu, ...]
    excluded: Cpus
    """Never all of them."""
    lsr: Cpus
    kubelet_is_static: bool


class CpuMaps:
    def __init__(self, host: Host, clock: Callable[[], float]) -> None:
        self._host = host
        self._clock = clock
        self._cpus: tuple[Cpu, ...] = ()
        self._read_at = -math.inf

    def current(self, node: AgentNode, pods: Collection[AgentPod], *, parent: Cpus) -> CpuMap:
        """For a cgroup whose parent has these CPUs, or with none, any."""
        if self._clock() > self._read_at + _TOPOLOGY_SECONDS:
            self._cpus, self._read_at = read_topology(self._host.root), self._clock()
        manager, online = read_cpu_manager(self._host.kubelet_path), {cpu.id for cpu in self._cpus}
        out_of_reach = frozenset(online - (parent or online))
        by_kubelet = out_of_reach | manager.assigned | (online - (manager.shared or online))
        of_node = by_kubelet.union(
            annotated(node, _RESERVATION, _reserved_cpus) or (),
            annotated(node, _SYSTEM_QOS, _system_cpus) or (),
        )
        # If nothing would be left, the weakest claims go first.
        choices = (of_node | _claimed_by("LSE", pods), of_node, by_kubelet, out_of_reach)
        return CpuMap(
            cpus=self._cpus,
            excluded=next((each for each in choices if online - each), frozenset()),
            lsr=_claimed_by("LSR", pods),
            kubelet_is_static=manager.static,
        )


def reserved_millicores(node: AgentNode) -> int:
    by_kubelet = node.capacity[CPU] - node.allocatable.get(CPU, 0)
    return max(by_kubelet, annotated(node, _RESERVATION, _reserved_millicores) or 0)


def _claimed_by(qos_class: str, pods: Collection[AgentPod]) -> Cpus:
    """Anybody can annotate a pod, so a claim counts only if the pod has requested that many cores."""
    claims = (
        claim
        for pod in pods
        if (claim := annotated(pod, _RESOURCE_STATUS, _cpuset))
        and labelled_class(pod) == qos_class
        and len(claim) * 1000 <= pod.requests.get(CPU, 0)
    )
    return frozenset[int]().union(*claims)


def _cpuset(written: Any) -> Cpus:
    return parse_cpus(written.get("cpuset", ""))


def _system_cpus(written: Any) -> Cpus:
    return frozenset() if written.get("cpusetExclusive") is False else _cpuset(written)


def _reserved_cpus(written: Any) -> Cpus:
    return parse_cpus(written.get("reservedCPUs", ""))


def _reserved_millicores(written: Any) -> int:
    amount = parse_amount(str(written.get("resources", {}).get(CPU, 0)))
    return 1000 * len(_reserved_cpus(written)) or scheduler_units(CPU, amount.nanos)
