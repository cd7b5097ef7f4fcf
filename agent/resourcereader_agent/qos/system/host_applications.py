"""Programs that run on the node outside Kubernetes."""

from collections.abc import Iterator
from typing import NamedTuple

from resourcereader.apis.nodeslo.spec import HOST_APPLICATIONS, RESOURCE_QOS
from resourcereader_agent.executor.table import CPUSET
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.model.roles import SLO_CLASSES
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.context import StrategyContext
from resourcereader_agent.qos.cpu.priority import class_priority

_BASES = {"Kubepods": "Guaranteed", "KubepodsBurstable": "Burstable", "KubepodsBesteffort": "BestEffort"}
_DEFAULT_PARENTS = dict.fromkeys(("LSE", "LSR", "LS"), "host-latency-sensitive") | {"BE": "host-best-effort"}


class HostApplication(NamedTuple):
    name: str
    qos: str
    folder: str
    is_suppressed: bool


def host_applications(context: StrategyContext) -> Iterator[HostApplication]:
    """One with no folder of its own is passed over, or it would stand for its whole base."""
    for written in context.slo[HOST_APPLICATIONS]:
        name, qos = written.get("name", ""), written.get("qos", "")
        path = written.get("cgroupPath", {"parentDir": _DEFAULT_PARENTS.get(qos, ""), "relativePath": name})
        base = _BASES.get(path.get("base", ""))
        parent = context.files.cgroups.group_folder(base) if base else ""
        joined = f"{path.get('parentDir', '')}/{path.get('relativePath', '')}"
        parts = [part for part in joined.split("/") if part not in ("", ".")]
        if parent is not None and parts and (name or "cgroupPath" in written):
            folder = "/".join([parent, *parts]).lstrip("/")
            yield HostApplication(name or folder, qos, folder, qos == "BE" and base == "BestEffort")


class HostApplications(BuiltIn):
    name = "HostApplication"

    @property
    def enabled(self) -> bool:
        return bool(self._context.slo[HOST_APPLICATIONS]) and self._options.allows(self.name)

    async def run(self) -> None:
        applications = host_applications(self._context)
        self._writer.reconcile([update for each in applications for update in self._updates(each)])

    def _updates(self, application: HostApplication) -> Iterator[Update]:
        context, owner, folder = self._context, Owner("group", application.name), application.folder
        if application.qos in SLO_CLASSES:
            settings = context.slo[RESOURCE_QOS][SLO_CLASSES[application.qos]]["cpuQOS"]
            yield from class_priority(owner, folder, settings, yields=application.qos == "BE")
        if application.qos == "LS":
            layout = context.cpu_map_for(folder)
            usable = frozenset(cpu.id for cpu in layout.cpus) - layout.excluded
            for each in (folder, *context.files.cgroups.below("cpuset", folder)):
                yield Update(owner, CPUSET, each, usable - layout.lsr or usable, "it runs on the shared CPUs")
