"""Measures the node's CPU, and how much of it borrowers get, for the eviction rules."""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from resourcereader.model.resources import BATCH_CPU, CPU
from resourcereader_agent.eviction.shortages import BorrowedCpu, Shortage, starved_to_release
from resourcereader_agent.model.eviction_rule import EvictionRule, Measure
from resourcereader_agent.model.roles import borrows
from resourcereader_agent.qos.cpu.budget import QUOTA_PER_MILLICORE
from resourcereader_agent.qos.cpu.suppress import CpuSuppress
from resourcereader_agent.qos.eviction_rounds import Evicting
from resourcereader_agent.usage.metric_cache import NODE

_MAX_SAMPLES = 3600


class _Sample(NamedTuple):
    at: float
    node: int
    borrowed: BorrowedCpu | None


class CpuEvict(Evicting):
    """Keeps a window of samples, and acts only where their mean and the latest agree."""

    name = "CPUEvict"
    resource = CPU

    def set_up(self) -> None:
        self._samples: deque[_Sample] = deque(maxlen=_MAX_SAMPLES)
        self._cool_down()

    async def run(self) -> None:
        node = self._context.usage.mean_millicores(NODE, max(self.interval, 1))
        if self._context.sampler.is_measuring and node is not None:
            self._samples.append(_Sample(self._context.clock(), node, self._borrowed()))
            await super().run()

    def _window(self) -> Sequence[_Sample]:
        """Empty until a third of it has been seen."""
        seconds = self._evictions.cpu_window_seconds
        since = self._context.clock() - seconds - self.interval / 2
        samples = [each for each in self._samples if each.at > since]
        return samples if len(samples) >= min(seconds // 3 / self.interval, _MAX_SAMPLES) else ()

    def _node_usage(self) -> int | None:
        """No more than the latest, since the mean stays high for a while after the cause has gone."""
        samples = self._window()
        return min(sum(each.node for each in samples) // len(samples), samples[-1].node) if samples else None

    def _borrowed(self) -> BorrowedCpu | None:
        context = self._context
        if (group := context.files.cgroups.group_folder("BestEffort")) is None:
            return None
        by_limit = not self._evictions.starves_by_allocatable
        pods = [pod for pod in context.pods.values() if borrows(pod, only_best_effort=by_limit)]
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
        if self._evictions.starves_by_allocatable:
            return None if (lent := context.lent(BATCH_CPU)) is None else max(lent, 1)
        suppress = context.strategies.get(CpuSuppress.name)
        chosen = suppress.cpus if isinstance(suppress, CpuSuppress) else ()
        limit = (
            1000 * len(chosen or context.files.cgroups.effective_cpus(group)) or context.node.capacity[CPU]
        )
        quota = context.files.quota(group)
        return limit if quota is None else min(limit, quota // QUOTA_PER_MILLICORE)

    def _assess(self, rule: EvictionRule) -> Shortage | None:
        if rule.measure is not Measure.STARVATION:
            return super()._assess(rule)
        latest, figures = self._borrowed(), [each.borrowed for each in self._window() if each.borrowed]
        if latest is None or not figures:
            return None
        mean = BorrowedCpu(*(sum(column) // len(figures) for column in zip(*figures, strict=True)))
        return Shortage(
            min(starved_to_release(each, rule.band, self._evictions.busy_percent) for each in (mean, latest)),
            f"{rule.name}: borrowers get {latest.limit}m of the {latest.request}m that they request",
        )
