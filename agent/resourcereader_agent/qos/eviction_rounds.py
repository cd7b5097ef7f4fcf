"""Applies one resource's eviction rules in rounds, with a cool time after each round that evicts."""

import math
from typing import ClassVar

from resourcereader_agent.config.eviction_rules import Evictions
from resourcereader_agent.eviction.shortages import Shortage, over_threshold, requests_to_release
from resourcereader_agent.eviction.victims import requested_under
from resourcereader_agent.model.eviction_rule import EvictionRule, Measure
from resourcereader_agent.qos.built_in import BuiltIn


class Evicting(BuiltIn):
    """A subclass measures its resource. Whom to evict is `Relief`'s choice."""

    resource: ClassVar[str]
    _cool_until = -math.inf

    @property
    def interval(self) -> float:
        return self._evictions.paces[self.resource].interval_seconds

    @property
    def enabled(self) -> bool:
        return bool(self._rules)

    @property
    def _evictions(self) -> Evictions:
        return self._context.settings.evictions

    @property
    def _rules(self) -> list[EvictionRule]:
        rules, of_others = self._evictions.rules, (Measure.WATERMARK, Measure.STALL)
        return [rule for rule in rules if rule.resource == self.resource and rule.measure not in of_others]

    async def run(self) -> None:
        for rule in self._rules if self._context.clock() >= self._cool_until else ():
            if await self._context.relief.relieve(rule, self._assess):
                self._cool_down()

    def _cool_down(self) -> None:
        self._cool_until = self._context.clock() + self._evictions.paces[self.resource].cool_seconds

    def _node_usage(self) -> int | None:
        raise NotImplementedError

    def _assess(self, rule: EvictionRule) -> Shortage | None:
        context = self._context
        if not context.sampler.is_measuring or (
            rule.after_withdrawal and rule.resource not in context.machine.evicts_for
        ):
            return None
        if rule.measure is Measure.USAGE:
            used = self._node_usage()
            return None if used is None else over_threshold(rule, used, context.node.capacity[rule.resource])
        if (lent := context.lent(rule.requested)) is None:
            return None
        amount = requests_to_release(requested_under(rule, context.pods.values()), lent, rule.band)
        return Shortage(
            amount, f"{rule.name}: requests for {rule.requested} are over {rule.band.start}% of allocatable"
        )
