"""Works out what the node can lend."""

import asyncio
from collections.abc import Callable

from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.resources import BATCH_OVERLAPS, CPU, MEMORY
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import RESOURCES, Settings
from resourcereader_agent.lending.loan import Books, Smoother, ceiling_of, lasting, loan
from resourcereader_agent.lending.outlook import Outlook
from resourcereader_agent.model.events import Event, NodeResourcesEvent
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.state import State, StateMachine
from resourcereader_agent.usage.metric_cache import OWNERS, STALE_SECONDS, Usage
from resourcereader_agent.usage.sampler import Sampler

RISE_SECONDS = 2
REPEAT_SECONDS = 10
# From a forced 0 until the smoothed loan is whole again and node status shows it.
RECOVERY_SECONDS = 30


class ResourcesProbe:
    """Sends a `NodeResourcesEvent` whenever the loan changes. In any state but LENDING the loan is 0."""

    name = "NodeResourcesProbe"

    def __init__(
        self,
        view: NodeView,
        sampler: Sampler,
        machine: StateMachine,
        outlook: Outlook,
        put: Callable[[Event], None],
    ) -> None:
        self.latest: NodeResourcesEvent | None = None
        self._view = view
        self._sampler = sampler
        self._machine = machine
        self._outlook = outlook
        self._put = put
        self._smoothers = {resource: Smoother() for resource in RESOURCES}
        self._rise_at = self._repeat_at = 0.0
        self._clock = asyncio.get_running_loop().time
        self._forced_at = dict.fromkeys(RESOURCES, self._clock())

    def lent(self, name: str) -> int | None:
        """Of a revocable resource. None while the figure says nothing of what the node can bear."""
        node, settings, resource = self._view.node, self._view.settings, BATCH_OVERLAPS.get(name)
        if node is None or resource is None or not (node.marked or (settings and settings.lending)):
            return node.allocatable.get(name) if node else None
        # Not node status, which is held up by what borrowers request.
        has_recovered = self._clock() >= self._forced_at[resource] + RECOVERY_SECONDS
        return self._smoothers[resource].value if self.latest and has_recovered else None

    def refresh(self, config: Settings) -> None:
        self._repeat_at = 0
        if not config.lending:
            self.latest = None
            self._smoothers = {resource: Smoother() for resource in RESOURCES}

    async def run(self) -> None:
        clock = self._clock
        started = clock()
        while True:
            await self._sampler.next_tick()
            config, owners = self._view.settings, self._sampler.cache.latest(OWNERS)
            # A restart should not drop the loan to 0 just because the first sample takes a moment.
            if config and config.lending and (owners or clock() > started + STALE_SECONDS):
                self._evaluate(config, owners, clock())

    def _evaluate(self, config: Settings, owners: Usage | None, now: float) -> None:
        node, may_rise = self._view.node, now >= self._rise_at
        if node and RECLAIMED_LABEL in node.labels:
            node = None
        if owners:
            self._outlook.observe(owners)
        for resource, smoother in self._smoothers.items():
            amount = 0
            if node and owners and resource in config.lent_resources and self._machine.state is State.LENDING:
                books = self._books(resource, node, owners)
                thresholds = config.eviction_thresholds(node, resource)
                amount = loan(books, ratio=config.lent_percent, thresholds=thresholds)
                if expected := self._outlook.expected.get(resource):
                    amount = lasting(amount, ceiling_of(books.allocatable, thresholds), expected)
            else:
                self._forced_at[resource] = now
            (smoother.add if may_rise else smoother.cut_to)(amount)
        if may_rise:
            self._rise_at = now + RISE_SECONDS
        self._outlook.note_loans({resource: each.value for resource, each in self._smoothers.items()})
        event = NodeResourcesEvent(
            self._smoothers[CPU].value, self._smoothers[MEMORY].value, self._machine.is_withdrawn
        )
        if event != self.latest or now >= self._repeat_at:
            self.latest, self._repeat_at = event, now + REPEAT_SECONDS
            self._put(event)

    def _books(self, resource: str, node: AgentNode, owners: Usage) -> Books:
        sampler = self._sampler
        pinned = (
            [each.pod for each in sampler.pods.values() if sampler.is_pinned(each) and not each.gone_at]
            if resource == CPU
            else []
        )
        # The kernel would hand out the page cache that owners keep reading, but they would miss it.
        hot_cache = (each.meter.hot_cache_bytes for each in sampler.pods.values() if not each.is_borrower)
        return Books(
            allocatable=node.allocatable.get(resource, 0),
            owners=owners.of(resource) + (sum(hot_cache) if resource == MEMORY else 0),
            pinned=sum(pod.requests.get(CPU, 0) for pod in pinned),
            pinned_usage=sum(usage.millicores for pod in pinned if (usage := sampler.cache.latest(pod.uid))),
        )
