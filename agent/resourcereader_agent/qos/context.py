"""What a strategy is, and what it is given."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from typing import Protocol

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.errors import UnavailableError
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.eviction.evictor import Evictor
from resourcereader_agent.eviction.victims import Relief
from resourcereader_agent.executor.executor import Executor
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.writer import Writer
from resourcereader_agent.host.cpu_map import CpuMap, CpuMaps
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.places import Places, PodCgroups
from resourcereader_agent.model.objects import AgentNode, AgentPod
from resourcereader_agent.model.state import StateMachine
from resourcereader_agent.qos.grey_control import GreyControl, PodPolicies
from resourcereader_agent.usage.sampler import Sampler

log = logging.getLogger(__name__)


class Strategy(Protocol):
    """Work that is done in rounds. Its rounds never overlap, and one that raises is tried again."""

    @property
    def interval(self) -> float:
        """Seconds between rounds. 0 is off."""

    @property
    def enabled(self) -> bool:
        """Asked before each round. While it is false, whatever the strategy wrote is restored."""

    def set_up(self) -> None:
        """Called once all strategies exist and the node has been read, and again if it raises."""

    async def run(self) -> None:
        """One round."""


class StrategyContext:
    """The properties are for use from `set_up` on."""

    def __init__(
        self,
        options: QosOptions,
        *,
        view: NodeView,
        sampler: Sampler,
        machine: StateMachine,
        evictor: Evictor,
        host: Host,
        dry_run: bool,
        lent: Callable[[str], int | None],
        grey_controls: Mapping[str, GreyControl],
    ) -> None:
        self.strategies: dict[str, Strategy] = {}
        self.evictor = evictor
        self.usage = sampler.cache
        self.dry_run = dry_run
        self._warn = LogOnce(log, rewordings=False)
        self.unsupported = self._warn.standing
        """By feature."""
        self.clock = asyncio.get_running_loop().time
        self.view, self.sampler, self.machine, self.host = view, sampler, machine, host
        self.relief = Relief(view, sampler, evictor)
        self.files = KernelFiles(host.root, sampler.cgroups, dry_run=dry_run)
        self._places = Places(sampler.cgroups, self.clock)
        self.executor = Executor(
            self.files,
            Journal(None if dry_run else host.state_dir, host.root),
            clock=self.clock,
            recheck_seconds=options.resource_force_update_seconds,
            on_unsupported=self.report_unsupported,
            inner_cgroups=self._places.inner_cgroups,
        )
        self._cpu_maps = CpuMaps(host, self.clock)
        self.policies = PodPolicies(grey_controls)
        self.lent = lent
        view.on_pods.append(self._places.forget)

    @property
    def settings(self) -> Settings:
        if self.view.settings is None:
            raise UnavailableError("the agent has no valid configuration yet")
        return self.view.settings

    @property
    def node(self) -> AgentNode:
        if self.view.node is None:
            raise UnavailableError("the node is not known")
        return self.view.node

    @property
    def slo(self) -> Spec:
        return self.settings.slo

    @property
    def pods(self) -> Mapping[str, AgentPod]:
        return self.view.pods

    @property
    def node_takes_part(self) -> bool:
        return self.settings.qos.node_takes_part

    def cgroups_of(self, pod: AgentPod) -> PodCgroups | None:
        return self._places.of(pod)

    def throttled_periods(self, container_folder: str) -> int | None:
        """Under crun, either of a container's two quotas can be the one that runs out."""
        folders = filter(None, (container_folder, self._places.inner_cgroups.get(container_folder)))
        counts = [count for count in map(self.files.cgroups.throttled_periods, folders) if count is not None]
        return sum(counts) if counts else None

    def cpu_map_for(self, folder: str) -> CpuMap:
        parent = self.files.cgroups.effective_cpus(folder.rpartition("/")[0])
        return self._cpu_maps.current(self.settings.reserved_cpus, self.pods.values(), parent=parent)

    def writer(self, strategy: str) -> Writer:
        return Writer(self.executor, strategy)

    def report_unsupported(self, feature: str, why: str) -> None:
        self._warn(f"{feature} is unsupported: {why}", feature)


Factory = Callable[[QosOptions, StrategyContext], Strategy]
