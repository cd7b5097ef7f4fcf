"""Raises a throttled container's CPU quota while the node is idle, and lowers it again when it is not."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from resourcereader.apis.nodeslo.spec import BurstPolicy
from resourcereader.model.resources import CPU
from resourcereader_agent.executor.table import QUOTA
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.executor.writer import Writer
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.objects import AgentContainer, AgentPod
from resourcereader_agent.qos.context import StrategyContext
from resourcereader_agent.qos.cpu.budget import QUOTA_PER_MILLICORE
from resourcereader_agent.qos.cpu.burst_rules import Limiter, NodeState, Step, node_state, scaled, step_for
from resourcereader_agent.usage.metric_cache import NODE

_LONGEST_WINDOW_SECONDS = 10


@dataclass(slots=True)
class _History:
    throttled_periods: int | None = None
    limiter: Limiter | None = None


class QuotaScaling:
    """The base is the quota that the kubelet gave, so a resize moves it. At the base, nothing is held."""

    def __init__(self, context: StrategyContext, writer: Writer, interval: float) -> None:
        self._context = context
        self._writer = writer
        self._window_seconds = min(5 * interval, _LONGEST_WINDOW_SECONDS)
        self._histories: dict[str, _History] = {}

    def updates(self, pods: Sequence[tuple[AgentPod, PodCgroups, BurstPolicy]]) -> Iterator[Update]:
        before, self._histories = self._histories, {}
        state = self._node_state() if pods else NodeState.UNKNOWN
        for pod, cgroups, policy in pods:
            raised_by = 0
            for container in pod.containers:
                if container.limits.get(CPU) and (folder := cgroups.containers.get(container.name)):
                    history = self._histories[folder] = before.get(folder) or _History()
                    allowed = self._allowed(pod, container, policy, history)
                    step = step_for(state, allowed=allowed, throttled=self._was_throttled(folder, history))
                    base, quota = self._next_quota(folder, step, policy.cfs_quota_burst_percent)
                    if quota > base:
                        raised_by += quota - base
                        reason = f"scaling {step.name.lower()}, with the node {state.name.lower()}"
                        yield Update(Owner.of(pod, container.name), QUOTA, folder, quota, reason)
            if raised_by and (of_pod := self._writer.original_quota(cgroups.folder)):
                yield Update(
                    Owner.of(pod), QUOTA, cgroups.folder, of_pod + raised_by, "following its containers"
                )

    def heed_resize(self, pod: AgentPod, cgroups: PodCgroups) -> None:
        """A new limit may equal the scaled quota, and the kubelet's write of it then shows as no change."""
        limits = {each.name: each.limits.get(CPU, 0) for each in pod.containers if not each.runs_first}
        of_pod = (cgroups.folder, sum(limits.values()))
        for folder, limit in (
            of_pod,
            *((folder, limits.get(name, 0)) for name, folder in cgroups.containers.items()),
        ):
            if (
                self._writer.holds(QUOTA, folder)
                and self._context.files.quota(folder) == limit * QUOTA_PER_MILLICORE
            ):
                self._writer.disown(QUOTA, folder)

    def _next_quota(self, folder: str, step: Step, percent: int) -> tuple[int, int]:
        if step is not Step.UP and not self._writer.holds(QUOTA, folder):
            return 0, 0
        base, current = self._writer.original_quota(folder), self._context.files.quota(folder)
        return (base, scaled(current, step, base=base, percent=percent)) if base and current else (0, 0)

    def _was_throttled(self, folder: str, history: _History) -> bool:
        before, now = history.throttled_periods, self._context.throttled_periods(folder)
        history.throttled_periods = now
        return before is not None and now is not None and now > before

    def _allowed(
        self, pod: AgentPod, container: AgentContainer, policy: BurstPolicy, history: _History
    ) -> bool:
        if (period := policy.cfs_quota_burst_period_seconds) < 0:
            return True
        now, capacity = self._context.clock(), period * (policy.cfs_quota_burst_percent - 100)
        if history.limiter is None or history.limiter.capacity != capacity:
            # A random start keeps the replicas of a workload from running out together.
            history.limiter = Limiter(capacity, start_fraction=random.random() / 2, now=now)
        self._context.sampler.measure_container(pod.uid, container.name)
        usage = self._context.usage.latest((pod.uid, container.name))
        return history.limiter.allows(now, 100 * usage.millicores // container.limits[CPU] if usage else 100)

    def _node_state(self) -> NodeState:
        context = self._context

        def mean(key: str) -> int:
            return context.usage.mean_millicores(key, self._window_seconds) or 0

        if (of_node := context.settings.qos.burst) is None or context.usage.latest(NODE) is None:
            return NodeState.UNKNOWN
        used, shared = mean(NODE), context.node.capacity[CPU]
        for pod in context.pods.values():
            if (qos_class := pod.role.labelled_class) in ("LSE", "LSR", "BE"):
                used -= mean(pod.uid)
                shared -= 0 if qos_class == "BE" else pod.requests.get(CPU, 0)
        return node_state(used, shared, of_node.share_pool_threshold_percent)
