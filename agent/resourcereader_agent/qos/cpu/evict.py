"""Evicts borrowers that starve, and by priority when the node's CPU is over the NodeSLO's threshold."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from resourcereader.apis.nodeslo.spec import THRESHOLD
from resourcereader.model.resources import BATCH_CPU, CPU
from resourcereader_agent.eviction.shortages import BorrowedCpu, starved_to_release
from resourcereader_agent.eviction.victims import Candidate, Shortage
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.qos.cpu.budget import QUOTA_PER_MILLICORE
from resourcereader_agent.qos.cpu.suppress import CpuSuppress
from resourcereader_agent.qos.evicting import Evicting, permits
from resourcereader_agent.usage.metric_cache import NODE

_DEFAULT_BUSY_PERCENT = 90
_MAX_SAMPLES = 3600


class _Sample(NamedTuple):
    at: float
    node: int
    borrowed: BorrowedCpu | None


class CpuEvict(Evicting):
    name = "CPUEvict"
    resource = CPU

    @property
    def interval(self) -> float:
        return self._options.cpu_evict_interval_seconds

    @property
    def _cool_seconds(self) -> float:
        return self._options.cpu_evict_cool_time_seconds

    @property
    def _gates(self) -> Mapping[str, Callable[[str], Shortage | None]]:
        return {
            "BECPUEvict": self._starved,
            "CPUAllocatableEvict": self._over_allocatable,
            "CPUEvict": lambda gate: self._over_threshold(gate, self._node_usage(), self._by_usage(gate)),
        }

    def set_up(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=_MAX_SAMPLES)
        self._cool_until = self._context.clock() + self._cool_seconds

    async def run(self) -> None:
        node = self._context.usage.mean_millicores(NODE, max(self.interval, 1))
        if self._context.sampler.is_measuring and node is not None:
            self._samples.append(_Sample(self._context.clock(), node, self._borrowed()))
            await super().run()

    def _window(self) -> Sequence[_Sample]:
        """Empty until a third of it has been seen."""
        seconds = max(self._context.slo[THRESHOLD].get("cpuEvictTimeWindowSeconds", 0), self.interval)
        since = self._context.clock() - seconds - self.interval / 2
        samples = [each for each in self._samples if each.at > since]
        return samples if len(samples) >= min(seconds // 3 / self.interval, _MAX_SAMPLES) else ()

    def _node_usage(self) -> int | None:
        """No more than the latest, since the mean stays high for a while after the cause has gone."""
        samples = self._window()
        return min(sum(each.node for each in samples) // len(samples), samples[-1].node) if samples else None

    @property
    def _by_allocatable(self) -> bool:
        return bool(self._context.slo[THRESHOLD]["cpuEvictPolicy"] == "evictByAllocatable")

    def _borrowers(self) -> list[AgentPod]:
        """Those that the limit binds. Only the best-effort group is suppressed."""
        pods = (pod for pod in self._context.pods.values() if pod.is_borrower)
        return [pod for pod in pods if self._by_allocatable or pod.qos_class == "BestEffort"]

    def _borrowed(self) -> BorrowedCpu | None:
        context = self._context
        if (group := context.files.cgroups.group_folder("BestEffort")) is None:
            return None
        pods = self._borrowers()
        of_group, of_pods = (
            context.sampler.folder_usage(group),
            (context.usage.latest(pod.uid) for pod in pods),
        )
        used = max(
            of_group.millicores if of_group else 0, sum(usage.millicores for usage in of_pods if usage)
        )
        limit = self._limit(group)
        request = sum(pod.requests.get(BATCH_CPU, 0) for pod in pods)
        return None if limit is None else BorrowedCpu(request, limit, used)

    def _limit(self, group: str) -> int | None:
        context = self._context
        if self._by_allocatable:
            return None if (lent := context.lent(BATCH_CPU)) is None else max(lent, 1)
        suppress = context.strategies.get(CpuSuppress.name)
        chosen = suppress.cpus if isinstance(suppress, CpuSuppress) else ()
        limit = (
            1000 * len(chosen or context.files.cgroups.effective_cpus(group)) or context.node.capacity[CPU]
        )
        quota = context.files.quota(group)
        return limit if quota is None else min(limit, quota // QUOTA_PER_MILLICORE)

    def _starved(self, gate: str) -> Shortage | None:
        context, window, latest = self._context, self._window(), self._borrowed()
        figures = [each.borrowed for each in window if each.borrowed]
        if latest is None or not figures:
            return None
        mean = BorrowedCpu(*(sum(column) // len(figures) for column in zip(*figures, strict=True)))
        band = context.config.triggers.bands[gate]
        busy = context.slo[THRESHOLD].get("cpuEvictBEUsageThresholdPercent", _DEFAULT_BUSY_PERCENT)
        requests = [(pod, request) for pod in self._borrowers() if (request := pod.requests.get(BATCH_CPU))]
        return Shortage(
            resource=CPU,
            amount=min(starved_to_release(each, band, busy) for each in (mean, latest)),
            leaving_requests=sum(request for pod, request in requests if context.evictor.is_leaving(pod)),
            cause=f"{gate}: borrowers get {latest.limit}m of the {latest.request}m that they request",
            candidates=[
                Candidate(pod, request, (pod.priority,), usage.millicores / request if usage else 0)
                for pod, request in requests
                if permits(pod, gate)
                for usage in [context.usage.latest(pod.uid)]
            ],
        )
