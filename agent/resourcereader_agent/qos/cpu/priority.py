"""Makes borrowers give way to owners at once, which no quota does.

The scheduler ranks two tasks where their cgroups' paths part. So each borrower's pod is made idle, which
settles it among its siblings and makes its CPUs count as free for a waking owner. Above it, `besteffort` has
the least weight already, and `burstable` is given only its owners' weight. On cgroup v2 the least weight is
five times v1's, so there `besteffort` is made idle too, where the kubelet's writes to it still succeed.
"""

import math
from collections.abc import Iterator

from resourcereader.apis.nodeslo.classes import CpuQos
from resourcereader.model.resources import CPU
from resourcereader_agent.config.qos_settings import makes_idle
from resourcereader_agent.executor.formats import MIN_SHARES
from resourcereader_agent.executor.table import CPU_LEVEL, GROUP_IDENTITY, IDLE, SHARES, Target
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.context import StrategyContext
from resourcereader_agent.qos.limits.allowance import shares_for

# The kubelet sets the weights of the class groups every minute.
_KUBELET_PASS_SECONDS = 75


def class_priority(owner: Owner, folder: str, cpu: CpuQos, *, yields: bool) -> Iterator[Update]:
    if cpu.enable and cpu.group_identity:
        yield Update(owner, GROUP_IDENTITY, folder, cpu.group_identity, "its class's group identity")
    if yields and makes_idle(cpu):
        yield from _giving_way(owner, folder)


def vendor_levels(
    context: StrategyContext, pod: AgentPod, folder: str, file: str, level: int
) -> Iterator[Update]:
    """openEuler's level file, in a pod's cgroup and all below it."""
    if level and context.files.has(Target(file, folder)):
        for each in (folder, *context.files.cgroups.below(file.partition(".")[0], folder)):
            yield Update(Owner.of(pod), file, each, level, "its QoS level")


class CpuPriority(BuiltIn):
    """Makes borrowers' pods idle, and writes the vendor kernels' priority files where they exist."""

    name = "GroupIdentity"
    _seen: frozenset[str] = frozenset()
    _trial_seconds: float = _KUBELET_PASS_SECONDS

    @property
    def enabled(self) -> bool:
        return self._qos.cpu_levels or bool(self._qos.cpu_by_class)

    async def run(self) -> None:
        updates = self._planned(self._plan, lambda pod: pod.uid in self._seen)
        self._seen = frozenset(self._plans)
        self._reconcile([*updates, *self._burstable_weight(), *self._idle_best_effort()], seize=True)

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        context, owner = self._context, Owner.of(pod)
        cpu = self._qos.cpu_by_class.get(pod.role.effective_class)
        if cpu and context.files.has(Target(GROUP_IDENTITY, cgroups.folder)):
            yield from class_priority(owner, cgroups.folder, cpu, yields=False)
        if self._qos.cpu_levels or self._gives_way(pod):
            level = -1 if pod.is_borrower else pod.qos_level
            yield from vendor_levels(context, pod, cgroups.folder, CPU_LEVEL, level)
        # The kubelet sets a pod's weight just after making its cgroup, and in a resize. Idle would fail that.
        settled = pod.uid in self._seen or any(
            self._writer.holds(file, cgroups.folder) for file in (IDLE, SHARES)
        )
        if self._gives_way(pod) and settled and not pod.resizing:
            yield from _giving_way(owner, cgroups.folder)

    def _gives_way(self, pod: AgentPod) -> bool:
        return pod.is_borrower and self._qos.borrowers_give_way

    def _burstable_weight(self) -> Iterator[Update]:
        pods = [pod for pod in self._context.pods.values() if pod.qos_class == "Burstable"]
        if any(map(self._gives_way, pods)) and (
            folder := self._context.files.cgroups.group_folder("Burstable")
        ):
            shares = shares_for(sum(pod.requests.get(CPU, 0) for pod in pods if not pod.is_borrower))
            yield Update(
                Owner("group", "burstable"), SHARES, folder, shares, "borrowers' requests carry no weight"
            )

    def _idle_best_effort(self) -> Iterator[Update]:
        """The kubelet cannot weigh an idle group, unless systemd first clears that, as 252 and later do.

        Its version cannot be read from here, so the group stays idle only once that has been seen.
        """
        files, folder = self._context.files, self._group_of_borrowers()
        if not (self._qos.borrowers_give_way and folder and folder.endswith(".slice")):
            return
        if self._writer.holds(IDLE, folder) and files.read(Target(IDLE, folder)) == "0":
            self._trial_seconds = math.inf
        self._trial_seconds -= self.interval
        if self._trial_seconds > 0:
            yield from _giving_way(Owner("group", "besteffort"), folder)
        else:
            self._context.report_unsupported(
                "an idle besteffort group", "it needs systemd 252 and Linux 5.15"
            )


def _giving_way(owner: Owner, folder: str) -> Iterator[Update]:
    """The least weight is what is left of this on kernels before 5.15."""
    yield Update(owner, SHARES, folder, MIN_SHARES, "it gives way to owners")
    yield Update(owner, IDLE, folder, 1, "it gives way to owners")
