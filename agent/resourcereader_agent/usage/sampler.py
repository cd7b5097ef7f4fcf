"""Measures the node four times a second, borrowers twice, and other pods once."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.changes import Change
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.kubelet import CpuManager, read_cpu_manager
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.procfs import CpuTime, Procfs
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.usage.meter import Meter
from resourcereader_agent.usage.metric_cache import NODE, OWNERS, MetricCache, Usage

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
# A pod's processes can outlive its object, and until they end they are not the owners'.
LINGER_SECONDS = 15
_KUBELET_TICKS = 40
_FOLDER_SECONDS = 300


@dataclass(slots=True)
class Measured:
    pod: AgentPod
    is_borrower: bool
    meter: Meter = field(init=False)
    containers: dict[str, Meter] = field(default_factory=dict)
    gone_at: float | None = None


class Sampler:
    """A failed reading adds nothing to the cache, which then goes stale. It is never taken for 0."""

    def __init__(self, view: NodeView, host: Host) -> None:
        self._clock = asyncio.get_running_loop().time
        self.cache = MetricCache(self._clock)
        self.pods: dict[str, Measured] = {}
        self.failure: str | None = None
        self._log_failure, self._warn = LogOnce(log, logging.ERROR), LogOnce(log)
        self._procfs = Procfs(host.root)
        self.cgroups = Cgroups(host.root, host.kube_cgroup_root)
        self._kubelet_folder = host.kubelet_path
        self._cpu_manager = CpuManager()
        self._folders: dict[str, Meter] = {}
        self._folder_wanted_at: dict[str, float] = {}
        self._node_time: CpuTime | None = None
        self._owners_time: CpuTime | None = None
        self._tick = asyncio.Event()
        view.on_pods.append(self._follow)

    @property
    def is_measuring(self) -> bool:
        return self.failure is None and self.cache.latest(NODE) is not None

    def is_pinned(self, each: Measured) -> bool:
        return self._cpu_manager.static and each.pod.qos_class == "Guaranteed" and not each.is_borrower

    def measure_container(self, pod_uid: str, name: str) -> None:
        if (each := self.pods.get(pod_uid)) and name not in each.containers:
            each.containers[name] = Meter(lambda: self.cgroups.of_container(each.pod, name))

    def folder_usage(self, folder: str) -> Usage | None:
        """Of any cgroup, which is measured for as long as somebody keeps asking."""
        if folder not in self._folders:
            self._folders[folder] = Meter(lambda: self.cgroups.of_folder(folder))
        self._folder_wanted_at[folder] = self._clock()
        return self.cache.latest(("folder", folder))

    async def next_tick(self) -> None:
        await self._tick.wait()

    async def run(self) -> None:
        try:
            for tick in count():
                self.sample(tick)
                self._tick.set()
                self._tick.clear()
                await asyncio.sleep(TICK_SECONDS - self._clock() % TICK_SECONDS + 0.001)
        finally:
            self._procfs.close()
            self.cgroups.kept.close()
            for uid in list(self.pods):
                self._forget(uid)
            for folder in list(self._folders):
                self._forget_folder(folder)

    def sample(self, tick: int) -> None:
        now = self._clock()
        if tick % _KUBELET_TICKS == 0:
            self._read_cpu_manager()
            self.cgroups.kept.sweep()
            for uid in [
                uid for uid, each in self.pods.items() if each.gone_at and now > each.gone_at + LINGER_SECONDS
            ]:
                self._forget(uid)
        try:
            time, memory = self._procfs.cpu_time(), self._procfs.memory_bytes()
        except (OSError, ValueError) as error:
            self._log_failure(f"cannot measure the node, so nothing is lent or evicted: {error}")
            self.failure = str(error)
            return
        self._log_failure.over()
        self.failure = None
        if time == self._node_time:
            return
        last, self._node_time = self._node_time, time
        if last and (millicores := time.millicores_since(last)) is not None:
            self.cache.add(NODE, Usage(now, millicores, memory))
        if tick % 2 == 0:
            self._sample_owners(now, time, memory)
        if tick % 4 == 0:
            self._sample_the_rest(now, time.clock)

    def _read_cpu_manager(self) -> None:
        self._cpu_manager = read_cpu_manager(self._kubelet_folder)
        flaw = self._cpu_manager.flaw
        self._warn.only([f"{flaw}. Guaranteed pods count as pinned, to CPUs unknown."] if flaw else [])

    def _sample_owners(self, now: float, time: CpuTime, memory: int) -> None:
        """Borrowers are read at the same instant as the node, or their bursts would pass for the owners'."""
        last, self._owners_time = self._owners_time, time
        borrowed = unknown_nanos = unknown_bytes = 0
        for uid, each in self.pods.items():
            if not (each.is_borrower or self.is_pinned(each)):
                continue
            if usage := each.meter.read(now, time.clock):
                self.cache.add(uid, usage)
            if each.is_borrower:
                borrowed += usage.millicores if usage else 0
                unknown_nanos += each.meter.unaccounted_nanos
                unknown_bytes += each.meter.unaccounted_bytes
                memory -= each.meter.memory_bytes
        if last is None or (millicores := time.millicores_since(last)) is None:
            return
        # What a borrower used as it started or exited is unknown, so it explains any rise that it could.
        previous = self.cache.latest(OWNERS)
        if previous is None and unknown_nanos:
            return
        millicores -= borrowed
        if previous is not None:
            unknown_millicores = 1000 * unknown_nanos // (time.clock - last.clock)
            millicores = min(max(previous.millicores, millicores - unknown_millicores), millicores)
            memory = min(max(previous.memory_bytes, memory - unknown_bytes), memory)
        self.cache.add(OWNERS, Usage(now, max(0, millicores), max(0, memory)))

    def _sample_the_rest(self, now: float, clock: int) -> None:
        for uid, each in self.pods.items():
            if not (each.is_borrower or self.is_pinned(each)) and (usage := each.meter.read(now, clock)):
                self.cache.add(uid, usage)
            for name, meter in each.containers.items():
                if usage := meter.read(now, clock):
                    self.cache.add((uid, name), usage)
        for folder, meter in list(self._folders.items()):
            if now > self._folder_wanted_at[folder] + _FOLDER_SECONDS:
                self._forget_folder(folder)
            elif usage := meter.read(now, clock):
                self.cache.add(("folder", folder), usage)

    def _forget_folder(self, folder: str) -> None:
        self._folders.pop(folder).close()
        del self._folder_wanted_at[folder]
        self.cache.drop(("folder", folder))

    def _follow(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if new is not None and new.uid in self.pods:
                each = self.pods[new.uid]
                each.pod, each.is_borrower, each.gone_at = new, new.is_borrower, None
            elif new is not None:
                self._start(new)
            elif old is not None and old.uid in self.pods:
                self.pods[old.uid].gone_at = self._clock()

    def _start(self, pod: AgentPod) -> None:
        each = self.pods[pod.uid] = Measured(pod, pod.is_borrower)
        each.meter = Meter(lambda: self.cgroups.of_pod(each.pod))

    def _forget(self, uid: str) -> None:
        each = self.pods.pop(uid)
        each.meter.close()
        self.cache.drop(uid)
        for name, meter in each.containers.items():
            meter.close()
            self.cache.drop((uid, name))
