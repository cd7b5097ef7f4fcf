"""Protects owners' memory from reclaim and slows a container that nears its limit, at every level."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS
from resourcereader.apis.nodeslo.spec import RESOURCE_QOS
from resourcereader.documents.shapes import Integer, Record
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
from resourcereader_agent.model.roles import SLO_CLASSES, effective_class
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.cpu.priority import vendor_levels
from resourcereader_agent.qos.grey_control import MEMORY_QOS_POLICY
from resourcereader_agent.qos.memory.bounds import MemoryBounds, koordinator_bounds, volcano_bounds

Settings = Mapping[str, Any]

_VOLCANO_ANNOTATION = "volcano.sh/colocation-config"
_RATIOS = Record(dict.fromkeys(("minRatio", "lowRatio", "highRatio"), Integer(0, 100)))
_OOM_PRIORITY_FILES = {"priority": "memory.priority", "priorityEnable": "memory.use_priority_oom"}
_VENDOR_FILES = _OOM_PRIORITY_FILES | {
    "wmarkRatio": "memory.wmark_ratio",
    "wmarkScalePermill": "memory.wmark_scale_factor",
    "wmarkMinAdj": "memory.wmark_min_adj",
}
_GROUP_CLASSES = {"Guaranteed": "lsrClass", "Burstable": "lsClass", "BestEffort": "beClass"}
_REASON = "its memory QoS"


class MemoryQos(BuiltIn):
    """The kernel's defaults are never written: where the result is one of them, the file is left alone."""

    name = "CgroupReconcile"

    @property
    def enabled(self) -> bool:
        by_volcano = self._context.volcano_enables
        return (
            self._heeds_pods
            or by_volcano("MemoryQoS", "memoryQosConfig")
            or by_volcano("MemoryQoSV2", "memoryQosV2Config")
        )

    async def run(self) -> None:
        pods = self._context.pods.values() if self._heeds_pods else ()
        self._own_policies = {pod.uid: self._context.policies.of(MEMORY_QOS_POLICY, pod) for pod in pods}
        updates = self._planned(self._plan, lambda pod: self._own_policies.get(pod.uid))
        self._writer.reconcile([*self._of_groups(updates), *updates])

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        context = self._context
        if pod.is_borrower and context.volcano_enables("MemoryQoS", "memoryQosConfig"):
            yield from vendor_levels(context, pod, cgroups.folder, MEMORY_LEVEL, -1)
        settings, ratios = self._settings(pod), None
        if settings is None and context.volcano_enables("MemoryQoSV2", "memoryQosV2Config"):
            ratios = annotated(pod, _VOLCANO_ANNOTATION, _ratios)
        if settings is None and ratios is None:
            return
        levels: list[tuple[str, str | None, Amounts, Amounts]] = [("", cgroups.folder, pod.requests, {})]
        levels += [
            (each.name, cgroups.containers.get(each.name), each.requests, each.limits)
            for each in pod.containers
        ]
        for name, folder, requests, limits in levels:
            if folder:
                owner, bounds = Owner.of(pod, name), self._bounds(settings, ratios, requests, limits)
                wanted = {
                    MEMORY_MIN: bounds.least,
                    MEMORY_LOW: bounds.low,
                    MEMORY_HIGH: bounds.high if name else None,
                    OOM_GROUP: settings["oomKillGroup"] if settings else None,
                }
                yield from self._where_supported(owner, folder, wanted)
                yield from self._vendor_files(owner, folder, settings or {}, _VENDOR_FILES)

    def _settings(self, pod: AgentPod) -> Settings | None:
        if not self._heeds_pods:
            return None
        slo_class, own = SLO_CLASSES[effective_class(pod)], self._own_policies.get(pod.uid)
        of_class: Settings = self._context.slo[RESOURCE_QOS][slo_class]["memoryQOS"]
        match None if own is None else own.get("policy", "default"):
            case None:
                return of_class if of_class["enable"] else None
            case "none":
                return None
            case "auto":
                below = AGENT_DEFAULTS[RESOURCE_QOS][slo_class]["memoryQOS"]
            case _:
                below = of_class if of_class["enable"] else dict.fromkeys(of_class, 0)
        return {**below, **(own or {})}

    def _bounds(
        self, settings: Settings | None, ratios: Settings | None, requests: Amounts, limits: Amounts
    ) -> MemoryBounds:
        request, limit = (each.get(BATCH_MEMORY) or each.get(MEMORY, 0) for each in (requests, limits))
        if settings is None:
            least, low, high = ((ratios or {}).get(name, 0) for name in _RATIOS.fields)
            return volcano_bounds(request, limit, min_percent=least, low_percent=low, high_percent=high)
        return koordinator_bounds(
            request,
            limit or self._context.node.allocatable.get(MEMORY, 0),
            min_percent=settings["minLimitPercent"],
            low_percent=settings["lowLimitPercent"],
            throttling_percent=settings["throttlingPercent"],
        )

    def _of_groups(self, updates: Sequence[Update]) -> Iterator[Update]:
        """Protection is worth nothing unless every ancestor has at least as much."""
        cgroups, sums = self._context.files.cgroups, Counter[tuple[str, str]]()
        for update in updates:
            if update.owner.kind == "pod" and update.file in (MEMORY_MIN, MEMORY_LOW):
                sums[update.folder.rpartition("/")[0], update.file] += int(str(update.value))
        for qos_class, slo_class in _GROUP_CLASSES.items():
            settings = self._context.slo[RESOURCE_QOS][slo_class]["memoryQOS"]
            if (sums or settings["enable"]) and (folder := cgroups.group_folder(qos_class)):
                owner, wanted = Owner("group", qos_class.lower()), Counter[str]()
                for (parent, file), total in sums.items():
                    wanted[file] += total if f"{parent}/".startswith(f"{folder}/") else 0
                yield from self._where_supported(owner, folder, wanted)
                if settings["enable"] and self._heeds_pods:
                    yield from self._vendor_files(owner, folder, settings, _OOM_PRIORITY_FILES)

    def _where_supported(self, owner: Owner, folder: str, wanted: Mapping[str, Any]) -> Iterator[Update]:
        files = self._context.files
        for file, value in wanted.items():
            if value and (files.cgroups.is_v2 or files.has(Target(file, folder))):
                yield Update(owner, file, folder, value, _REASON)
            elif value:
                self._context.report_unsupported(file, "mainline kernels have it only on cgroup v2")

    def _vendor_files(
        self, owner: Owner, folder: str, settings: Settings, files: Mapping[str, str]
    ) -> Iterator[Update]:
        for field, file in files.items():
            if settings.get(field) and self._context.files.has(Target(file, folder)):
                yield Update(owner, file, folder, settings[field], _REASON)


def _ratios(written: Any) -> Settings:
    ratios = _RATIOS.read(written.get("memoryQos") or {}, "", lambda _: None)
    _RATIOS.check(ratios)
    return ratios
