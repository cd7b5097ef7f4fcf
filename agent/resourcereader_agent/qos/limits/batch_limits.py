"""Enforces batch resources, which the kubelet knows nothing of."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from resourcereader.model.resources import BATCH_OVERLAPS, Amounts, parse_amount, scheduler_units
from resourcereader_agent.config.node_slo import enables_anything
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
_NORMALIZATION = "node.koordinator.sh/cpu-normalization-ratio"
_STARTING_SECONDS = 0.25


class BatchLimits(BuiltIn):
    name = "BatchResource"
    _group_quota: int | None = None

    @property
    def interval(self) -> float:
        starting = any(pod.phase != "Running" and pod.is_borrower for pod in self._context.pods.values())
        return min(super().interval, _STARTING_SECONDS if starting else math.inf)

    @property
    def enabled(self) -> bool:
        by_node_slo = enables_anything(self._context.slo) or self._options.opens(self.name)
        return self._options.allows(self.name) and (by_node_slo or self._context.volcano_enables("Resources"))

    async def run(self) -> None:
        files = self._context.files
        group = None if files.cgroups.is_v2 else files.cgroups.group_folder("BestEffort")
        self._group_quota = files.quota(group) if group else None
        self._writer.reconcile(self._planned(self._plan, lambda pod: pod.is_borrower and self._group_quota))

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        if not pod.is_borrower:
            return
        containers = _with_annotated_resources(pod)
        # Init containers count only for as long as they may run.
        counted = [
            each for each in containers if not each.runs_first or (pod.phase == "Pending" and not each.ended)
        ]
        of_pod = allowance(counted)
        yield from self._updates(pod, "", cgroups.folder, of_pod)
        for each in counted:
            if folder := cgroups.containers.get(each.name):
                yield from self._updates(pod, each.name, folder, allowance([each]))

    def _updates(self, pod: AgentPod, container: str, folder: str, allowed: Allowance) -> Iterator[Update]:
        owner = Owner.of(pod, container)
        if allowed.cpu_request is not None:
            reason = f"it requests {allowed.cpu_request}m of batch CPU"
            yield Update(owner, SHARES, folder, shares_for(allowed.cpu_request), reason)
        if allowed.cpu_limit is not None:
            ratio = annotated(self._context.node, _NORMALIZATION, _ratio) or 1
            quota = max(math.ceil(allowed.cpu_limit * QUOTA_PER_MILLICORE / ratio), MIN_QUOTA)
            # Cgroup v1 refuses a quota above the group's, which is then the tighter limit anyway.
            if pod.qos_class != "BestEffort" or self._group_quota is None or quota <= self._group_quota:
                yield Update(owner, QUOTA, folder, quota, f"its batch CPU limit is {allowed.cpu_limit}m")
        if allowed.memory_limit is not None:
            yield Update(owner, MEMORY_LIMIT, folder, allowed.memory_limit, "its batch memory limit")


def _with_annotated_resources(pod: AgentPod) -> Sequence[AgentContainer]:
    """The annotation bypasses the scheduler, so it counts only in the group that has no weight."""
    in_spec = any(BATCH_OVERLAPS.keys() & {*each.requests, *each.limits} for each in pod.containers)
    written = (
        None if in_spec or pod.qos_class != "BestEffort" else annotated(pod, _EXTENDED_SPEC, _extended_spec)
    )
    return [
        replace(each, requests=found[0], limits=found[1])
        if (found := (written or {}).get(each.name))
        else each
        for each in pod.containers
    ]


def _extended_spec(written: Any) -> dict[str, tuple[Amounts, Amounts]]:
    def amounts(texts: Any) -> Amounts:
        batch = BATCH_OVERLAPS.keys() & texts.keys()
        return {name: scheduler_units(name, parse_amount(str(texts[name])).nanos) for name in batch}

    return {
        name: (amounts(each.get("requests", {})), amounts(each.get("limits", {})))
        for name, each in written.get("containers", {}).items()
    }


def _ratio(written: Any) -> float:
    return float(written) if 1 < written < math.inf else 1
