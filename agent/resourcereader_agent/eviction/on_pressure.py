"""Answers pressure by evicting borrowers."""

from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.eviction.shortages import Shortage, over_watermark
from resourcereader_agent.eviction.victims import Relief
from resourcereader_agent.model.events import NodePressureEvent
from resourcereader_agent.model.eviction_rule import EvictionRule, Measure
from resourcereader_agent.model.state import StateMachine
from resourcereader_agent.usage.metric_cache import NODE, MetricCache


class Eviction:
    """The handler that applies the watermark rules, on each tick of sustained pressure."""

    name = "Eviction"

    def __init__(self, view: NodeView, usage: MetricCache, machine: StateMachine, relief: Relief) -> None:
        self.active = False
        self._view = view
        self._usage = usage
        self._machine = machine
        self._relief = relief
        self._rules: dict[str, EvictionRule] = {}

    def refresh(self, config: Settings) -> None:
        self._rules = {
            rule.resource: rule for rule in config.evictions.rules if rule.measure is Measure.WATERMARK
        }
        self.active = bool(self._rules)

    async def handle(self, event: NodePressureEvent) -> None:
        if rule := self._rules.get(event.resource):
            await self._relief.relieve(rule, self._shortage)

    def _shortage(self, rule: EvictionRule) -> Shortage | None:
        node, used = self._view.node, self._usage.level(NODE, rule.resource)
        if used is None or node is None or rule.resource not in self._machine.evicts_for:
            return None
        return over_watermark(rule, used, node.allocatable.get(rule.resource, 0))
