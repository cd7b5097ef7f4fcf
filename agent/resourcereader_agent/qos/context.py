"""What a strategy is, and what it is given."""

import asyncio
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Protocol

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.model.errors import UnavailableError
from resourcereader.model.resources import BATCH_OVERLAPS
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.config.node_slo import enables_anything
from resourcereader_agent.config.settings import AgentConfig
from resourcereader_agent.eviction.evictor import Evictor
from resourcereader_agent.eviction.victims import Relief
from resourcereader_agent.executor.executor import Executor
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.writer import Writer
from resourcereader_agent.host.cpu_map import CpuMap, CpuMaps
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.places import Places, PodCgroups
from resourcereader_agent.lending.pressure import Pressure
from resourcereader_agent.model.objects import AgentNode, AgentPod
from resourcereader_agent.qos.grey_control import GreyControl, PodPolicies
from resourcereader_agent.usage.sampler import Sampler

log = logging.getLogger(__name__)


class Strategy(Protocol):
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
        pressure: Pressure,
        evictor: Evictor,
        host: Host,
        state_dir: Path | None,
        dry_run: bool,
        figure_is_real: Callable[[str], bool],
        admits: Callable[[str], bool],
        grey_controls: Mapping[str, GreyControl],
    ) -> None:
        self.strategies: dict[str, Strategy] = {}
        self.evictor = evictor
        self.usage = sampler.cache
        self.dry_run = dry_run
        self.unsupported: dict[str, str] = {}
        """Why, by feature."""
        self.clock = asyncio.get_running_loop().time
        self.view, self.sampler, self.pressure, self.host = view, sampler, pressure, host
        self.relief = Relief(sampler, evictor)
        self.files = KernelFiles(host.root, sampler.cgroups, dry_run=dry_run)
        self.executor = Executor(
            self.files,
            Journal(None if dry_run else state_dir, host.root),
            clock=self.clock,
            recheck_seconds=options.resource_force_update_seconds,
            on_unsupported=self.report_unsupported,
        )
        self._cpu_maps = CpuMaps(host, self.clock)
        self.policies = PodPolicies(grey_controls)
        self._places = Places(sampler.cgroups, self.clock)
        self._admits = admits
        self._figure_is_real = figure_is_real
        view.on_pods.append(self._places.forget)

    @property
    def config(self) -> AgentConfig:
        if self.view.config is None:
            raise UnavailableError("the agent has no valid configuration yet")
        return self.view.config

    @property
    def node(self) -> AgentNode:
        if self.view.node is None:
            raise UnavailableError("the node is not known")
        return self.view.node

    @property
    def slo(self) -> Spec:
        return self.config.slo

    @property
    def pods(self) -> Mapping[str, AgentPod]:
        return self.view.pods

    @property
    def node_takes_part(self) -> bool:
        """It has a label of Volcano's, or its NodeSLO enables something. Only then do pods' wishes count."""
        return self.config.colocation or enables_anything(self.slo)

    def lent(self, name: str) -> int | None:
        """Allocatable of a revocable resource. None if it says nothing of what the node can bear."""
        overlapped = BATCH_OVERLAPS.get(name)
        return self.node.allocatable.get(name) if not overlapped or self._figure_is_real(overlapped) else None

    def cgroups_of(self, pod: AgentPod) -> PodCgroups | None:
        return self._places.of(pod)

    def cpu_map_for(self, folder: str) -> CpuMap:
        parent = self.files.cgroups.effective_cpus(folder.rpartition("/")[0])
        return self._cpu_maps.current(self.node, self.pods.values(), parent=parent)

    def writer(self, strategy: str) -> Writer:
        return Writer(self.executor, strategy)

    def volcano_enables(self, feature: str, section: str = "") -> bool:
        config = self.config
        return (
            config.colocation
            and self._admits(feature)
            and (not section or config.sections[section]["enable"])
        )

    def report_unsupported(self, feature: str, why: str) -> None:
        if feature not in self.unsupported:
            log.warning("%s is unsupported: %s", feature, why)
            self.unsupported[feature] = why


Factory = Callable[[QosOptions, StrategyContext], Strategy]
