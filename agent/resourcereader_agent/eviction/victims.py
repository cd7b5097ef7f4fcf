"""The one choice of whom to evict, for every kind of shortage."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.eviction.evictor import URGENT_GRACE_SECONDS, Evictor
from resourcereader_agent.eviction.shortages import Shortage
from resourcereader_agent.model.eviction_rule import EvictionRule, Measure
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.model.roles import counts_for, may_be_evicted
from resourcereader_agent.usage.sampler import Sampler

# Memory that is an hour from being freed will not keep the node from running out.
_WORTH_WAITING_SECONDS = {CPU: math.inf, MEMORY: 60}
# The node's figures fall a little after a pod's do, so a leaving pod counts at its recent peak.
_SETTLE_SECONDS = 3
# Under a watermark, evicting a pod that uses less than this would free nothing.
_NEGLIGIBLE = {CPU: 10, MEMORY: 1 << 20}


class Candidate(NamedTuple):
    pod: AgentPod
    frees: int
    priority: tuple[int, ...]
    size: float
    """Orders pods of one priority."""
    is_dying: bool = False
    """Already terminating, so that hurrying it costs no further pod."""


def is_negligible(resource: str, used: int | None) -> bool:
    return used is not None and used < _NEGLIGIBLE[resource]


def candidate(pod: AgentPod, rule: EvictionRule, used: int | None) -> Candidate | None:
    """None if evicting the pod would not help. `used` is None for one that is not measured."""
    priority = (pod.priority,) if rule.up_to_priority is None else (pod.role.priority, pod.role.sub_priority)
    request = pod.requests.get(rule.requested)
    if rule.measure is Measure.STARVATION:
        return Candidate(pod, request, priority, (used or 0) / request) if request else None
    # An unmeasured pod frees nothing, so without this a gap in measuring would take every one.
    if used is None or (rule.measure is Measure.WATERMARK and is_negligible(rule.resource, used)):
        return None
    frees = request if rule.requested else used
    return None if frees is None else Candidate(pod, frees, priority, frees)


def victims_for(needed: int, candidates: Iterable[Candidate]) -> list[Candidate]:
    """The lowest priority first, then the largest, but none that the others make needless."""
    by_name = sorted(candidates, key=lambda each: each.pod.key)
    # As in Koordinator, size 0 goes last, by name descending.
    ordered = [each for each in by_name if each.size] + [each for each in reversed(by_name) if not each.size]
    chosen, spare = [], -needed
    for each in sorted(ordered, key=lambda each: (not each.is_dying, each.priority, -each.size)):
        if spare < 0:
            chosen.append(each)
            spare += each.frees
    for each in reversed(chosen.copy()):
        if each.frees <= spare and not each.is_dying:
            chosen.remove(each)
            spare -= each.frees
    return chosen


class Relief:
    """Pods that are leaving count as freed, whoever ended them. So one spike is answered once."""

    def __init__(self, view: NodeView, sampler: Sampler, evictor: Evictor) -> None:
        self._view = view
        self._sampler = sampler
        self._evictor = evictor

    async def relieve(self, rule: EvictionRule, assess: Callable[[EvictionRule], Shortage | None]) -> bool:
        """Looks again before each victim, since an eviction takes time. True if there was one."""
        evicted, resource = False, rule.resource
        while self._is_in_force(rule) and (shortage := assess(rule)) and shortage.amount > 0:
            needed = shortage.amount - self._being_freed(rule, shortage)
            if needed <= 0 or not (victims := victims_for(needed, self._candidates(rule, shortage))):
                break
            victim, is_stall = victims[0], rule.measure is Measure.STALL
            amount = "" if is_stall else f"{_shown(resource, needed)} must be freed, and "
            use = f"{'requests' if rule.requested else 'uses'} {_shown(resource, victim.frees)}"
            reason = f"{shortage.cause}; {amount}this pod {use}"
            longest = URGENT_GRACE_SECONDS if resource == MEMORY or is_stall else None
            evicted |= await self._evictor.evict(
                victim.pod, reason, longest_grace=longest, urgent=rule.is_urgent
            )
        return evicted

    def _is_in_force(self, rule: EvictionRule) -> bool:
        return self._view.settings is not None and rule in self._view.settings.evictions.rules

    def _candidates(self, rule: EvictionRule, shortage: Shortage) -> Iterator[Candidate]:
        evictor = self._evictor
        for pod in self._view.pods.values():
            found = (
                candidate(pod, rule, self._used(pod, rule, shortage))
                if evictor.may_evict(pod, rule)
                else None
            )
            # Deleting a static pod's mirror stops no process.
            if found and not self._sampler.cgroups.is_static(pod):
                yield found._replace(is_dying=evictor.is_leaving(pod))

    def _used(self, pod: AgentPod, rule: EvictionRule, shortage: Shortage) -> int | None:
        if shortage.users is not None:
            return shortage.users.get(pod.uid)
        if rule.measure is Measure.WATERMARK:
            return self._sampler.cache.level(pod.uid, rule.resource)
        return usage.of(rule.resource) if (usage := self._sampler.cache.latest(pod.uid)) else None

    def _being_freed(self, rule: EvictionRule, shortage: Shortage) -> int:
        resource, evictor = rule.resource, self._evictor
        if shortage.users is not None:
            pods = (pod for pod in self._view.pods.values() if pod.uid in shortage.users)
            return sum(evictor.is_leaving(pod, within=URGENT_GRACE_SECONDS + 1) for pod in pods)

        def counts_as_freed(pod: AgentPod) -> bool:
            will_be_hurried = rule.is_urgent and evictor.lingers(pod) and may_be_evicted(pod, rule)
            return evictor.is_leaving(pod, within=_WORTH_WAITING_SECONDS[resource]) and not will_be_hurried

        if rule.requested:
            return requested_under(rule, filter(evictor.is_leaving, self._view.pods.values()))
        return sum(
            max(
                (sample.of(resource) for sample in self._sampler.cache.window(uid, _SETTLE_SECONDS)),
                default=0,
            )
            for uid, each in self._sampler.pods.items()
            if each.gone_at or counts_as_freed(each.pod)
        )


def requested_under(rule: EvictionRule, pods: Iterable[AgentPod]) -> int:
    return sum(pod.requests.get(rule.requested, 0) for pod in pods if counts_for(pod, rule))


def _shown(resource: str, units: int) -> str:
    return f"{units}m" if resource == CPU else f"{units >> 20} MiB{'' if resource == MEMORY else ' a second'}"
