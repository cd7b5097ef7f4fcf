"""Wires the agent's parts together. It knows nothing of where its view comes from."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from resourcereader.address import Address
from resourcereader.plugins import load_plugins
from resourcereader.resources import CPU, MEMORY
from resourcereader.tasks import running
from resourcereader.tls import Tls
from resourcereader_agent.actions import Actions
from resourcereader_agent.config import AgentConfig
from resourcereader_agent.events import NODE_RESOURCES_SYNC, NODE_UTILIZATION_SYNC, PODS_SYNC
from resourcereader_agent.evictor import Evictor
from resourcereader_agent.lending.eviction import Eviction
from resourcereader_agent.lending.node_writer import NodeWriter
from resourcereader_agent.lending.oversubscription import OverSubscription
from resourcereader_agent.lending.pressure import DEFAULT_CPU_SECONDS, MEMORY_SECONDS, Pressure
from resourcereader_agent.lending.pressure_probe import PressureProbe
from resourcereader_agent.lending.resources_probe import ResourcesProbe
from resourcereader_agent.metric_cache import OWNERS
from resourcereader_agent.plugins import ENTRY_POINTS, PluginContext
from resourcereader_agent.pod_probe import PodProbe
from resourcereader_agent.queues import EventQueues, feature_gate
from resourcereader_agent.sampler import Host, Sampler
from resourcereader_agent.view import NodeView
from resourcereader_clients.publisher import Publisher

DEFAULT_RATIO = 60


@dataclass(frozen=True, kw_only=True)
class AgentSettings:
    node_name: str
    host: Host
    servers: tuple[Address, ...] = ()
    token_file: str | None = None
    tls: Tls | None = None
    ratio: int = DEFAULT_RATIO
    cpu_pressure_seconds: float = DEFAULT_CPU_SECONDS
    features: str = "*"
    dry_run: bool = False


class Agent:
    def __init__(self, settings: AgentSettings, actions: Actions) -> None:
        self.view = view = NodeView()
        self.sampler = sampler = Sampler(view, settings.host)
        self.pressure = pressure = Pressure({CPU: settings.cpu_pressure_seconds, MEMORY: MEMORY_SECONDS})
        self.evictor = Evictor(view, actions)
        self.writer = writer = NodeWriter(view, actions)
        servers = () if settings.dry_run else settings.servers
        self.publisher = Publisher(servers, token_file=settings.token_file, tls=settings.tls)
        self.queues = EventQueues(feature_gate(settings.features))
        self._settings = settings
        self._actions = actions

        # Probes wake in this order, so the tick that finds pressure also withdraws the loan.
        utilization, resources, pods = map(
            self.queues.queue, (NODE_UTILIZATION_SYNC, NODE_RESOURCES_SYNC, PODS_SYNC)
        )
        utilization.add_probe(PressureProbe(view, sampler, pressure, writer, utilization))
        utilization.add_handler(Eviction(view, sampler, pressure, self.evictor))
        self.resources = resources.add_probe(
            ResourcesProbe(view, sampler, pressure, resources, ratio=settings.ratio)
        )
        resources.add_handler(OverSubscription(settings.node_name, view, writer, self.publisher))
        pods.add_probe(PodProbe(view, pods))
        load_plugins(
            ENTRY_POINTS,
            PluginContext(
                node_name=settings.node_name, dry_run=settings.dry_run, _queues=self.queues, _sampler=sampler
            ),
        )
        view.on_config.append(self._apply)
        view.on_config_error.append(self._note_refused)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        async with running(self.publisher.run()):
            async with running(self.sampler.run(), self.queues.run(), self.writer.work.run()):
                yield
            await self.publisher.withdraw()

    async def why_not_ready(self) -> str | None:
        view = self.view
        if not view.synced:
            return "the node, its pods and the ConfigMap have not been read yet"
        if view.node is None:
            return f"there is no node {self._settings.node_name}; check --node-name"
        if view.config is None:
            return view.config_error
        return (
            None
            if self.sampler.cache.latest(OWNERS)
            else self.sampler.failure or "the node has no fresh measurement"
        )

    def _apply(self, config: AgentConfig) -> None:
        self.queues.refresh(config)
        if config.colocation and self.view.node and not self.view.config_error:
            self._actions.record(
                self.view.node, "Normal", "ConfigApplySuccess", "The agent's configuration was applied"
            )

    def _note_refused(self, message: str) -> None:
        if self.view.node:
            self._actions.record(self.view.node, "Warning", "ConfigApplyFailed", message)
