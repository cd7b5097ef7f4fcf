"""Protects owners' memory from reclaim and slows a container that nears its limit, at every level."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from resourcereader.apis.nodeslo.classes import MemoryQos, ResourceQos
from resourcereader.documents.typed.reader import GO_JSON
from resourcereader.documents.typed.records import Percent, Record, overlaid
from resourcereader.model.resources import BATCH_MEMORY, MEMORY, Amounts
from resourcereader_agent.executor.table import (
    MEMORY_HIGH,
    MEMORY_LEVEL,
    MEMORY_LOW,
    MEMORY_MIN,
    OOM_GROUP,
    Target,
)
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.model.roles import BY_KUBERNETES_CLASS
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.cpu.priority import vendor_levels
from resourcereader_agent.qos.grey_control import MEMORY_QOS_POLICY
from resourcereader_agent.qos.memory.bounds import MemoryBounds, koordinator_bounds, volcano_bounds

_VOLCANO_ANNOTATION = "volcano.sh/colocation-config"
_REASON = "its memory QoS"


class _Ratios(Record, frozen=True):
    min_ratio: Percent = 0
    low_ratio: Percent = 0
    high_ratio: Percent = 0


class _Colocation(Record, frozen=True):
    memory_qos: _Ratios = _Ratios()


class MemoryProtection(BuiltIn):
    """The kernel's defaults are never written: where the result is one of them, the file is left alone."""

    name = "CgroupReconcile"

    @property
    def enabled(self) -> bool:
        return bool(self._qos.memory_by_class) or self._qos.memory_levels or self._qos.memory_by_annotation

    async def run(self) -> None:
        pods = self._context.pods.values() if self._qos.memory_by_class else ()
        self._own_policies = {pod.uid: self._context.policies.of(MEMORY_QOS_POLICY, pod) for pod in pods}
        updates = self._planned(self._plan, lambda pod: self._own_policies.get(pod.uid))
        self._reconcile([*self._of_groups(updates), *updates])

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        if pod.is_borrower and self._qos.memory_levels:
            yield from vendor_levels(self._context, pod, cgroups.folder, MEMORY_LEVEL, -1)
        if (terms := self._policy(pod) or self._ratios(pod)) is None:
            return
        levels: list[tuple[str, str | None, Amounts, Amounts]] = [("", cgroups.folder, pod.requests, {})]
        levels += [
            (each.name, cgroups.containers.get(each.name), each.requests, each.limits)
            for each in pod.containers
        ]
        for name, folder, requests, limits in levels:
            if folder:
                owner, bounds = Owner.of(pod, name), self._bounds(terms, requests, limits)
                high = bounds.high if name else None
                wanted = {MEMORY_MIN: bounds.least, MEMORY_LOW: bounds.low, MEMORY_HIGH: high}
                yield from self._where_supported(owner, folder, wanted)
                if isinstance(terms, MemoryQos):
                    yield from self._where_supported(owner, folder, {OOM_GROUP: terms.oom_kill_group})
                    yield from self._vendor_files(owner, folder, _oom_priority(terms) | _watermarks(terms))

    def _policy(self, pod: AgentPod) -> MemoryQos | None:
        of_class, own = (
            self._qos.memory_by_class.get(pod.role.effective_class),
            self._own_policies.get(pod.uid),
        )
        enabled = of_class if of_class and of_class.enable else None
        if own is None:
            return enabled
        if own.get("policy") == "auto":
            return overlaid(ResourceQos().by_class()[pod.role.effective_class].memory_qos, own)
        return None if own.get("policy") == "none" else overlaid(enabled or MemoryQos(), own)

    def _ratios(self, pod: AgentPod) -> _Ratios | None:
        if not self._qos.memory_by_annotation:
            return None
        written = annotated(pod, _VOLCANO_ANNOTATION, _Colocation, GO_JSON)
        if written and pod.is_borrower:
            # It may slow itself down, and may not protect its memory.
            return _Ratios(high_ratio=written.memory_qos.high_ratio)
        return written.memory_qos if written else None

    def _bounds(self, terms: MemoryQos | _Ratios, requests: Amounts, limits: Amounts) -> MemoryBounds:
        request, limit = (each.get(BATCH_MEMORY) or each.get(MEMORY, 0) for each in (requests, limits))
        if isinstance(terms, _Ratios):
            return volcano_bounds(
                request,
                limit,
                min_percent=terms.min_ratio,
                low_percent=terms.low_ratio,
                high_percent=terms.high_ratio,
            )
        return koordinator_bounds(
            request,
            limit or self._context.node.allocatable.get(MEMORY, 0),
            min_percent=terms.min_limit_percent,
            low_percent=terms.low_limit_percent,
            throttling_percent=terms.throttling_percent,
        )

    def _of_groups(self, updates: Sequence[Update]) -> Iterator[Update]:
        """Protection is worth nothing unless every ancestor has at least as much."""
        cgroups, sums = self._context.files.cgroups, Counter[tuple[str, str]]()
        for update in updates:
            if update.owner.kind == "pod" and update.file in (MEMORY_MIN, MEMORY_LOW):
                sums[update.folder.rpartition("/")[0], update.file] += int(str(update.value))
        for qos_class, slo_class in BY_KUBERNETES_CLASS.items():
            terms = self._qos.memory_by_class.get(slo_class) or MemoryQos()
            if (sums or terms.enable) and (folder := cgroups.group_folder(qos_class)):
                owner, wanted = Owner("group", qos_class.lower()), Counter[str]()
                for (parent, file), total in sums.items():
                    wanted[file] += total if f"{parent}/".startswith(f"{folder}/") else 0
                yield from self._where_supported(owner, folder, wanted)
                if terms.enable:
                    yield from self._vendor_files(owner, folder, _oom_priority(terms))

    def _where_supported(self, owner: Owner, folder: str, wanted: Mapping[str, Any]) -> Iterator[Update]:
        files = self._context.files
        for file, value in wanted.items():
            if value and (files.cgroups.is_v2 or files.has(Target(file, folder))):
                yield Update(owner, file, folder, value, _REASON)
            elif value:
                self._context.report_unsupported(file, "mainline kernels have it only on cgroup v2")

    def _vendor_files(self, owner: Owner, folder: str, wanted: Mapping[str, int]) -> Iterator[Update]:
        for file, value in wanted.items():
            if value and self._context.files.has(Target(file, folder)):
                yield Update(owner, file, folder, value, _REASON)


def _oom_priority(terms: MemoryQos) -> dict[str, int]:
    return {"memory.priority": terms.priority, "memory.use_priority_oom": terms.priority_enable}


def _watermarks(terms: MemoryQos) -> dict[str, int]:
    return {
        "memory.wmark_ratio": terms.wmark_ratio,
        "memory.wmark_scale_factor": terms.wmark_scale_permill,
        "memory.wmark_min_adj": terms.wmark_min_adj,
    }
