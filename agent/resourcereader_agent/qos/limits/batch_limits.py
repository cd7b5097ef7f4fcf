"""Enforces batch resources, which the kubelet knows nothing of."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from resourcereader.documents.typed.records import Amount, Record
from resourcereader.model.resources import (
    BATCH_CPU,
    BATCH_MEMORY,
    BATCH_OVERLAPS,
    CPU,
    MEMORY,
    Amounts,
    scheduler_units,
)
from resourcereader_agent.executor.kernel_files import MIN_QUOTA
from resourcereader_agent.executor.table import MEMORY_LIMIT, QUOTA, SHARES
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.objects import AgentContainer, AgentPod
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.cpu.budget import QUOTA_PER_MILLICORE
from resourcereader_agent.qos.limits.allowance import Allowance, allowance, shares_for

_EXTENDED_SPEC = "node.koordinator.sh/extended-resource-spec"
_STARTING_SECONDS = 0.25
# No borrower may have more of the node's memory, whatever limit it states or leaves out.
_CEILING_PERCENT = 60
# The kernel's MAX_BW.
_MAX_QUOTA = (1 << 44) - 1


class _Batch(Record, frozen=True, rename={"cpu": BATCH_CPU, "memory": BATCH_MEMORY}):
    cpu: Amount | None = None
    memory: Amount | None = None

    @property
    def amounts(self) -> Amounts:
        written = ((BATCH_CPU, self.cpu), (BATCH_MEMORY, self.memory))
        return {name: scheduler_units(name, amount.nanos) for name, amount in written if amount is not None}


class _Resources(Record, frozen=True):
    limits: _Batch = _Batch()


class _ExtendedSpec(Record, frozen=True):
    containers: dict[str, _Resources] = {}


class BatchLimits(BuiltIn):
    """Gives each borrower and its containers the weight, quota and memory limit of their batch resources."""

    name = "BatchResource"
    _group_quota: int | None = None

    @property
    def interval(self) -> float:
        starting = any(pod.phase != "Running" and pod.is_borrower for pod in self._context.pods.values())
        return min(super().interval, _STARTING_SECONDS if starting else math.inf)

    @property
    def enabled(self) -> bool:
        return self._qos.batch_limits

    async def run(self) -> None:
        files = self._context.files
        group = None if files.cgroups.is_v2 else files.cgroups.group_folder("BestEffort")
        self._group_quota = files.quota(group) if group else None
        self._reconcile(self._planned(self._plan, lambda pod: pod.is_borrower and self._group_quota))

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        if not pod.is_borrower:
            return
        containers = _with_annotated_resources(pod)
        # Init containers count only for as long as they may run.
        counted = [
            each for each in containers if not each.runs_first or (pod.phase == "Pending" and not each.ended)
        ]
        of_pod = allowance(counted)
        of_pod = of_pod._replace(memory_limit=self._under_ceiling(of_pod.memory_limit, cgroups.folder))
        yield from self._updates(pod, "", cgroups.folder, of_pod)
        for each in counted:
            if folder := cgroups.containers.get(each.name):
                allowed = allowance([each])
                # Runtimes differ in how they turn shares into weights, so no sibling keeps the runtime's.
                if of_pod.cpu_request is not None and allowed.cpu_request is None:
                    allowed = allowed._replace(cpu_request=each.requests.get(CPU))
                yield from self._updates(pod, each.name, folder, allowed)

    def _under_ceiling(self, limit: int | None, folder: str) -> int | None:
        """None where the kubelet has already set a lower one."""
        ceiling = self._context.node.capacity[MEMORY] * _CEILING_PERCENT // 100
        wanted = min(filter(None, (limit, ceiling)), default=None)
        return wanted if wanted and wanted <= self._writer.original_memory_limit(folder) else None

    def _updates(self, pod: AgentPod, container: str, folder: str, allowed: Allowance) -> Iterator[Update]:
        owner = Owner.of(pod, container)
        if allowed.cpu_request is not None:
            reason = f"it requests {allowed.cpu_request}m of CPU"
            yield Update(owner, SHARES, folder, shares_for(allowed.cpu_request), reason)
        if allowed.cpu_limit is not None:
            ratio = self._context.settings.cpu_normalization
            quota = min(
                max(math.ceil(allowed.cpu_limit * QUOTA_PER_MILLICORE / ratio), MIN_QUOTA), _MAX_QUOTA
            )
            # Cgroup v1 refuses a quota above the group's, which is then the tighter limit anyway.
            if pod.qos_class != "BestEffort" or self._group_quota is None or quota <= self._group_quota:
                yield Update(owner, QUOTA, folder, quota, f"its batch CPU limit is {allowed.cpu_limit}m")
        if allowed.memory_limit is not None:
            yield Update(owner, MEMORY_LIMIT, folder, allowed.memory_limit, "a borrower's memory limit")


def _with_annotated_resources(pod: AgentPod) -> Sequence[AgentContainer]:
    """The annotation bypasses the scheduler, so only its limits count. A request would buy CPU weight."""
    in_spec = any(BATCH_OVERLAPS.keys() & {*each.requests, *each.limits} for each in pod.containers)
    if (
        in_spec
        or pod.qos_class != "BestEffort"
        or not (written := annotated(pod, _EXTENDED_SPEC, _ExtendedSpec))
    ):
        return pod.containers
    return [
        replace(each, limits=found.limits.amounts) if (found := written.containers.get(each.name)) else each
        for each in pod.containers
    ]
