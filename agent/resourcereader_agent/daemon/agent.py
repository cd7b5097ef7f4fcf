"""Wires the agent's parts together. It knows nothing of where its view comes from."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field

from resourcereader.concurrency.tasks import running
from resourcereader.model.errors import UnavailableError
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.runtime.plugins import load_plugins
from resourcereader_agent.cluster.actions import Actions
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.eviction.evictor import Evictor
from resourcereader_agent.eviction.on_pressure import Eviction
from resourcereader_agent.forecast import history_file
from resourcereader_agent.host.layout import Host
from resourcereader_agent.lending.cgroup_faults import CgroupFaults
from resourcereader_agent.lending.loan_probe import ResourcesProbe
from resourcereader_agent.lending.node_writer import NodeWriter
from resourcereader_agent.lending.obstacles import Obstacles
from resourcereader_agent.lending.outlook import Outlook
from resourcereader_agent.lending.pressure_probe import PressureProbe
from resourcereader_agent.lending.publishing_order import OverSubscription
from resourcereader_agent.model.events import NODE_RESOURCES_SYNC, NODE_UTILIZATION_SYNC, PODS_SYNC
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.state import State, StateMachine
from resourcereader_agent.plugins.built_in import built_in_factories
from resourcereader_agent.plugins.context import ENTRY_POINTS, PluginContext
from resourcereader_agent.plugins.extensions import QosPlugins
from resourcereader_agent.plugins.pod_probe import PodProbe
from resourcereader_agent.plugins.queues import EventQueues
from resourcereader_agent.plugins.strategy_runner import QosManager
from resourcereader_agent.qos.context import StrategyContext
from resourcereader_agent.usage.metric_cache import OWNERS
from resourcereader_agent.usage.sampler import Sampler
from resourcereader_clients.rpc.publisher import Publisher

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class AgentOptions:
    """What is fixed for the life of the process."""

    node_name: str
    host: Host
    servers: tuple[Address, ...] = ()
    token_file: str | None = None
    tls: Tls | None = None
    dry_run: bool = False
    flags: Flags = field(default_factory=Flags)
    qos_plugins: QosPlugins = field(default_factory=QosPlugins)


class Agent:
    """All the parts, made and connected. Whoever runs it fills `view`."""

    def __init__(self, options: AgentOptions, actions: Actions) -> None:
        self.view = view = NodeView(options.flags)
        self.sampler = sampler = Sampler(view, options.host)
        self.machine = machine = StateMachine(standing_down=options.flags.stand_down)
        self.evictor = Evictor(
            view,
            actions,
            give_grace=options.flags.qos.only_evict_by_api,
            override_budgets=options.flags.override_budgets,
        )
        self.writer = writer = NodeWriter(view, actions, standing_down=options.flags.stand_down)
        servers = () if options.dry_run else options.servers
        self.publisher = Publisher(servers, token_file=options.token_file, tls=options.tls)
        self.queues = EventQueues(
            # That handler is what takes the batch resources off the node.
            lambda name: (
                options.flags.supports(name) or (options.flags.stand_down and name == OverSubscription.name)
            )
        )
        self._options = options
        self._actions = actions
        self.qos = self._qos_manager(options)
        faults = CgroupFaults(sampler, self.qos.context.cgroups_of, dry_run=options.dry_run)
        self._obstacles = Obstacles(
            view, actions, faults.lasting, lambda: view.why_out_of_touch(), self.qos.why_no_limits
        )

        # Probes wake in this order, so the tick that finds pressure also withdraws the loan.
        utilization, resources, pods = map(
            self.queues.queue, (NODE_UTILIZATION_SYNC, NODE_RESOURCES_SYNC, PODS_SYNC)
        )
        self._pressure = utilization.add_probe(
            PressureProbe(view, sampler, machine, writer, utilization.put, self._obstacles.current)
        )
        self.stalls = self._pressure.stalls
        utilization.add_handler(Eviction(view, sampler.cache, machine, self.qos.context.relief))
        horizon = 0 if options.flags.stand_down else options.flags.loan_horizon
        self.outlook = Outlook(view, sampler, horizon, None if options.dry_run else options.host.state_dir)
        self.resources = resources.add_probe(
            ResourcesProbe(view, sampler, machine, self.outlook, resources.put)
        )
        resources.add_handler(
            OverSubscription(options.node_name, view, writer, self.publisher, self._state_and_reason)
        )
        pods.add_probe(PodProbe(view, pods))
        load_plugins(
            ENTRY_POINTS,
            PluginContext(
                node_name=options.node_name, dry_run=options.dry_run, _queues=self.queues, _sampler=sampler
            ),
        )
        view.on_config.append(self._apply)
        view.sources.on_error.append(self._note_refused)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        for loss in self._options.flags.safeguards_off():
            log.warning("%s, though the node may still lend", loss)
        if self._options.flags.stand_down and (folder := self._options.host.state_dir):
            with suppress(OSError):
                history_file.remove(folder)
        async with running(self.publisher.run(), self.outlook.run()):
            async with running(self.sampler.run(), self.queues.run(), self.writer.work.run(), self.qos.run()):
                yield
            await self.publisher.withdraw()

    async def why_not_ready(self) -> str | None:
        view = self.view
        if not view.synced:
            return "the node, its pods and the ConfigMap have not been read yet"
        if view.node is None:
            return f"there is no node {self._options.node_name}; check --node-name"
        if view.settings is None:
            return "; ".join(view.sources.errors.values())
        if self.machine.state is State.STANDING_DOWN:
            return self._left_to_undo(view.node)
        if view.settings.opted_in and (obstacle := self._obstacles.current()):
            return obstacle
        return (
            None
            if self.sampler.cache.latest(OWNERS)
            else self.sampler.failure or "the node has no fresh measurement"
        )

    def _state_and_reason(self) -> tuple[str, str]:
        state, settings = self.machine.state, self.view.settings
        reasons = {
            State.PASSIVE: "lending is switched off in the agent's configuration"
            if settings and settings.opted_in
            else "the node has not opted in",
            State.WITHDRAWN: self._pressure.why_withdrawn,
            State.BLIND: self._obstacles.latest or "the node has no fresh measurement",
        }
        return state.value, reasons.get(state, "")

    def _left_to_undo(self, node: AgentNode) -> str | None:
        if node.marked or node.tainted:
            return "the node still has its batch resources or its taint"
        try:
            holders = self.qos.context.executor.holders()
        except UnavailableError as error:
            return str(error)
        return f"not restored yet: the files of {', '.join(holders)}" if holders else None

    def _qos_manager(self, options: AgentOptions) -> QosManager:
        context = StrategyContext(
            options.flags.qos,
            view=self.view,
            sampler=self.sampler,
            machine=self.machine,
            evictor=self.evictor,
            host=options.host,
            dry_run=options.dry_run,
            lent=lambda name: self.resources.lent(name),
            grey_controls=options.qos_plugins.grey_controls,
        )
        factories, off = built_in_factories(), set()
        for name, extension in options.qos_plugins.extensions.items():
            if factories.setdefault(name, extension.factory) is not extension.factory:
                log.error("the extension %s has a built-in strategy's name; going on without it", name)
            elif not options.flags.qos.qos_extension_plugins.get(name, extension.on_by_default):
                off.add(name)
        return QosManager(
            options.flags.qos,
            context,
            factories,
            switched_off=frozenset(factories if options.flags.stand_down else off),
        )

    def _apply(self, config: Settings) -> None:
        self.queues.refresh(config)
        if config.colocation and self.view.node and not self.view.sources.errors:
            self._actions.record(
                self.view.node, "Normal", "ConfigApplySuccess", "The agent's configuration was applied"
            )

    def _note_refused(self, message: str) -> None:
        if self.view.node:
            self._actions.record(self.view.node, "Warning", "ConfigApplyFailed", message)
