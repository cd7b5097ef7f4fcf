"""Programs that run on the node outside Kubernetes."""

from collections.abc import Iterator
from typing import NamedTuple

from resourcereader.apis.nodeslo.spec import CgroupPath
from resourcereader_agent.executor.table import CPUSET
from resourcereader_agent.executor.updates import Owner, Update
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
    for written in context.settings.qos.host_applications:
        name, qos = written.name, written.qos or ""
        path = written.cgroup_path or CgroupPath(parent_dir=_DEFAULT_PARENTS.get(qos, ""), relative_path=name)
        base = _BASES.get(path.base)
        parent = context.files.cgroups.group_folder(base) if base else ""
        parts = [
            part for part in f"{path.parent_dir}/{path.relative_path}".split("/") if part not in ("", ".")
        ]
        if parent is not None and parts and (name or written.cgroup_path):
            folder = "/".join([parent, *parts]).lstrip("/")
            yield HostApplication(name or folder, qos, folder, qos == "BE" and base == "BestEffort")


class HostApplications(BuiltIn):
    """Gives each its class's CPU priority, and keeps a latency-sensitive one on the shared CPUs."""

    name = "HostApplication"

    @property
    def enabled(self) -> bool:
        return bool(self._qos.host_cpu_by_class)

    async def run(self) -> None:
        applications = host_applications(self._context)
        self._reconcile([update for each in applications for update in self._updates(each)])

    def _updates(self, application: HostApplication) -> Iterator[Update]:
        context, owner, folder = self._context, Owner("group", application.name), application.folder
        if cpu := self._qos.host_cpu_by_class.get(application.qos):
            yield from class_priority(owner, folder, cpu, yields=application.qos == "BE")
        if application.qos == "LS":
            layout = context.cpu_map_for(folder)
            usable = frozenset(cpu.id for cpu in layout.cpus) - layout.excluded
            for each in (folder, *context.files.cgroups.below("cpuset", folder)):
                yield Update(owner, CPUSET, each, usable - layout.lsr or usable, "it runs on the shared CPUs")
