"""Lets an owner's container go over its CPU limit for a moment, or for longer while the node is idle."""

from collections.abc import Iterator

from resourcereader.apis.nodeslo.spec import BurstPolicy
from resourcereader.documents.typed.records import overlaid
from resourcereader.model.reports import TRUE
from resourcereader.model.resources import CPU
from resourcereader_agent.executor.table import BURST, QUOTA
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.cpu.burst_rules import SCALING_POLICIES, burst_microseconds
from resourcereader_agent.qos.cpu.quota_scaling import QuotaScaling
from resourcereader_agent.qos.grey_control import CPU_BURST_POLICY

_NO_BURST = ("LSE", "LSR", "BE")


class CpuBurst(BuiltIn):
    """Sets the kernel's burst allowance, and leaves scaling a quota to `QuotaScaling`."""

    name = "CPUBurst"

    def set_up(self) -> None:
        self._scaling = QuotaScaling(self._context, self._writer, self.interval)

    @property
    def enabled(self) -> bool:
        return self._qos.burst is not None or self._qos.burst_by_annotation

    async def run(self) -> None:
        pods = self._context.pods.values()
        self._policies = {pod.uid: policy for pod in pods if (policy := self._policy_of(pod))}
        for pod, cgroups in self._placed_pods() if self._writer.holds_any(QUOTA) else ():
            self._scaling.heed_resize(pod, cgroups)
        scaling = [
            (pod, cgroups, policy)
            for pod, cgroups in self._placed_pods()
            if (policy := self._policies.get(pod.uid))
            and policy.policy in SCALING_POLICIES
            and not pod.resizing
        ]
        static = self._planned(self._plan, lambda pod: self._policies.get(pod.uid))
        self._writer.reconcile([*static, *self._scaling.updates(scaling)])

    def _policy_of(self, pod: AgentPod) -> BurstPolicy | None:
        if (policy := self._qos.burst) is None or pod.role.labelled_class in _NO_BURST:
            return None
        if own := self._context.policies.of(CPU_BURST_POLICY, pod):
            policy = overlaid(policy, own)
        return None if policy.policy == "none" else policy

    def _plan(self, pod: AgentPod, cgroups: PodCgroups) -> Iterator[Update]:
        files, limits = self._context.files, {each.name: each.limits.get(CPU, 0) for each in pod.containers}
        if policy := self._policies.get(pod.uid):
            percent, reason = policy.cpu_burst_percent, f"its burst policy is {policy.policy}"
            asked = {
                name: burst_microseconds(policy.policy, limits[name], percent) for name in cgroups.containers
            }
        elif self._qos.burst_by_annotation and _asks_for_burst(pod):
            text, reason = pod.annotations.get("volcano.sh/quota-burst-time", ""), "it is annotated for burst"
            time = int(text) if text.isdecimal() and len(text) < 19 else 0
            asked = {name: time or files.quota(folder) or 0 for name, folder in cgroups.containers.items()}
        else:
            return
        # Held to the kubelet's quota and to the spec's, or the kubelet could not lower the one to the other.
        total = 0
        for name, folder in cgroups.containers.items():
            quota = self._writer.original_quota(folder) or files.quota(folder) or 0
            if burst := min(asked[name], quota, burst_microseconds("auto", limits[name], 100) or quota):
                total += burst
                yield Update(Owner.of(pod, name), BURST, folder, burst, reason)
        if total and files.quota(cgroups.folder):
            yield Update(Owner.of(pod), BURST, cgroups.folder, total, reason)


def _asks_for_burst(pod: AgentPod) -> bool:
    return not pod.is_borrower and pod.annotations.get("volcano.sh/enable-quota-burst") in TRUE
