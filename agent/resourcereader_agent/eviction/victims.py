"""The one choice of whom to evict, for every kind of shortage."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.eviction.evictor import Evictor
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.usage.sampler import Sampler

MEMORY_GRACE_SECONDS = 15
# Memory that is an hour from being freed will not keep the node from running out.
_WORTH_WAITING_SECONDS = {CPU: math.inf, MEMORY: 60}
# The node's figures fall a little after a pod's do, so a leaving pod counts at its recent peak.
_SETTLE_SECONDS = 3


class Candidate(NamedTuple):
    pod: AgentPod
    frees: int
    priority: tuple[int, ...]
    size: float
    """Orders pods of one priority."""


@dataclass(frozen=True, kw_only=True)
class Shortage:
    resource: str
    amount: int
    """In millicores or bytes."""
    cause: str
    candidates: list[Candidate]
    leaving_requests: int | None = None
    """If the amount is of requests and not of usage: those of the pods that are already leaving."""


def first_victim(candidates: Iterable[Candidate]) -> Candidate | None:
    """The lowest priority, then the largest. As in Koordinator, size 0 goes last, by name descending."""
    by_name = sorted(candidates, key=lambda each: each.pod.key)
    ordered = [each for each in by_name if each.size] + [each for each in reversed(by_name) if not each.size]
    return min(ordered, key=lambda each: (each.priority, -each.size), default=None)


class Relief:
    """Pods that are leaving count as freed, whoever ended them. So one spike is answered once."""

    def __init__(self, sampler: Sampler, evictor: Evictor) -> None:
        self._sampler = sampler
        self._evictor = evictor

    async def relieve(self, assess: Callable[[], Shortage | None]) -> bool:
        """Looks again before each victim, since an eviction takes time. True if there was one."""
        evicted = False
        while shortage := assess():
            resource, needed = shortage.resource, shortage.amount - self._being_freed(shortage)
            victim = first_victim(each for each in shortage.candidates if self._evictor.may_evict(each.pod))
            if needed <= 0 or victim is None:
                break
            verb = "uses" if shortage.leaving_requests is None else "requests"
            reason = (
                f"{shortage.cause}; {_shown(resource, needed)} must be freed, "
                f"and this pod {verb} {_shown(resource, victim.frees)}"
            )
            longest = MEMORY_GRACE_SECONDS if resource == MEMORY else None
            evicted |= await self._evictor.evict(victim.pod, reason, longest_grace=longest)
        return evicted

    def _being_freed(self, shortage: Shortage) -> int:
        resource, is_leaving = shortage.resource, self._evictor.is_leaving
        if shortage.leaving_requests is not None:
            return shortage.leaving_requests
        return sum(
            max(
                (sample.of(resource) for sample in self._sampler.cache.window(uid, _SETTLE_SECONDS)),
                default=0,
            )
            for uid, each in self._sampler.pods.items()
            if each.gone_at or is_leaving(each.pod, within=_WORTH_WAITING_SECONDS[resource])
        )


def _shown(resource: str, units: int) -> str:
    return f"{units}m" if resource == CPU else f"{units >> 20} MiB"
