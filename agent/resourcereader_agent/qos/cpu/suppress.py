"""Holds the best-effort group to the CPU that owners leave. It also serves Volcano's CPU throttle."""

from collections.abc import Iterable, Iterator

from resourcereader.model.resources import CPU
from resourcereader_agent.config.qos_settings import Suppression, Throttle
from resourcereader_agent.executor.table import CPUSET, QUOTA, Target
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.model.cpu_lists import Cpus
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.cpu.budget import (
    QUOTA_PER_MILLICORE,
    CpuUsage,
    suppressed,
    suppression_budget,
    throttled,
)
from resourcereader_agent.qos.cpu.cpuset_choice import choose_cpus
from resourcereader_agent.qos.system.host_applications import host_applications
from resourcereader_agent.usage.metric_cache import OWNERS

_GROUP = Owner("group", "besteffort")


class CpuSuppress(BuiltIn):
    """Cuts at once and gives back in steps, by a quota or by a set of CPUs."""

    name = "BECPUSuppress"
    cpus: Cpus = frozenset()
    """The latest choice under the cpuset policy."""
    _lifted: tuple[str, ...] | None = None

    @property
    def interval(self) -> float:
        return self._qos.suppress_seconds

    @property
    def enabled(self) -> bool:
        terms = self._qos.best_effort_cpu
        if not (isinstance(terms, Suppression) and terms.by_cpuset):
            self.cpus = frozenset()
        return terms is not None

    async def run(self) -> None:
        context, node, terms = self._context, self._context.node, self._qos.best_effort_cpu
        if (group := context.files.cgroups.group_folder("BestEffort")) is None:
            context.report_unsupported(self.name, "there is no besteffort cgroup; check --kube-cgroup-root")
            return
        if terms is None or (usage := self._usage()) is None:
            # Without a measurement, borrowers get no more than they have.
            return
        quota = context.files.quota(group)
        current = None if quota is None else quota // QUOTA_PER_MILLICORE
        capacity, allocatable = node.capacity[CPU], node.allocatable.get(CPU, 0)
        if isinstance(terms, Throttle):
            budget = allocatable * terms.threshold_percent // 100 - max(0, usage.node - usage.best_effort)
            step = throttled(
                budget, current=current, jitter=terms.jitter_percent, recover=terms.recover_percent
            )
            self._set_quota(group, quota, step, budget)
            return
        budget = suppression_budget(
            usage,
            capacity=capacity,
            reserved=max(capacity - allocatable, context.settings.reserved_millicores),
            threshold=terms.threshold_percent,
            least_percent=terms.least_percent,
        )
        if terms.by_cpuset:
            self._writer.reconcile(self._cpusets(group, budget), direct=(group,))
        else:
            self._set_quota(group, quota, suppressed(budget, capacity=capacity, current=current), budget)

    def _usage(self) -> CpuUsage | None:
        """Borrowers are in neither the node nor its parts, since the sampler takes them off exactly."""
        sampler = self._context.sampler
        if (node := sampler.cache.mean_millicores(OWNERS, 1)) is None:
            return None
        parts = [
            (each.pod.qos_class == "BestEffort", sampler.cache.latest(uid))
            for uid, each in sampler.pods.items()
            if not each.is_borrower
        ]
        parts += [
            (each.is_suppressed, sampler.folder_usage(each.folder))
            for each in host_applications(self._context)
        ]
        return CpuUsage(
            node=node,
            best_effort=sum(usage.millicores for best_effort, usage in parts if usage and best_effort),
            others=sum(usage.millicores for best_effort, usage in parts if usage and not best_effort),
        )

    def _set_quota(self, group: str, current: int | None, millicores: int | None, budget: int) -> None:
        quota = current if millicores is None else millicores * QUOTA_PER_MILLICORE
        updates = [Update(_GROUP, QUOTA, group, quota, f"the owners leave {budget}m")]
        files = self._context.files
        if quota is not None and not files.cgroups.is_v2:
            # Cgroup v1 refuses a quota under a descendant's. Without its own, that one has the group's.
            falling = current is None or quota < current or self._lifted is None
            folders = files.cgroups.below("cpu", group) if falling else self._lifted or ()
            self._lifted = tuple(folder for folder in folders if self._own_quota(folder) > quota)
            reason = "its quota is above the group's"
            owners = self._owners(self._lifted) if self._lifted else {}
            updates += [Update(owner, QUOTA, folder, None, reason) for folder, owner in owners.items()]
        self._writer.reconcile(updates, direct={update.folder for update in updates}, seize=True)

    def _own_quota(self, folder: str) -> int:
        lifted = self._writer.holds(QUOTA, folder)
        return (self._writer.original_quota(folder) if lifted else self._context.files.quota(folder)) or 0

    def _cpusets(self, group: str, budget: int) -> Iterator[Update]:
        context, cgroups = self._context, self._context.files.cgroups
        layout = context.cpu_map_for(group)
        count = len(self.cpus or cgroups.effective_cpus(group) or layout.cpus)
        self.cpus = choose_cpus(
            budget, layout.cpus, current_count=count, excluded=layout.excluded, lsr=layout.lsr
        )
        reason = f"the owners leave {budget}m"
        # A static kubelet gives containers its whole shared pool, which their parents must have room for.
        if not layout.kubelet_is_static:
            yield Update(_GROUP, CPUSET, group, self.cpus, reason)
        for folder, owner in self._owners(cgroups.below("cpuset", group)).items():
            is_pod = folder.rpartition("/")[0] == group and "pod" in folder.rpartition("/")[2]
            follows_parent = cgroups.is_v2 and not context.files.read(Target(CPUSET, folder))
            if not (is_pod if layout.kubelet_is_static else follows_parent):
                yield Update(owner, CPUSET, folder, self.cpus, reason)

    def _owners(self, folders: Iterable[str]) -> dict[str, Owner]:
        known = {
            folder: Owner.of(pod, name)
            for pod, cgroups in self._placed_pods()
            if pod.qos_class == "BestEffort"
            for name, folder in (("", cgroups.folder), *cgroups.containers.items())
        }
        return {folder: known.get(folder) or Owner("group", folder) for folder in folders}
