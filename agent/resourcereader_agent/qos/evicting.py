"""What the NodeSLO's CPU and memory evictions have in common: the gates, their order and the cool time."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar

from resourcereader_agent.eviction.shortages import requests_to_release, usage_to_release
from resourcereader_agent.eviction.victims import Candidate, Shortage
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.model.roles import effective_priority
from resourcereader_agent.qos.built_in import BuiltIn

_POLICY_ANNOTATION = "koordinator.sh/eviction-policy"


class Evicting(BuiltIn):
    resource: ClassVar[str]
    _cool_until = -math.inf

    @property
    def _gates(self) -> Mapping[str, Callable[[str], Shortage | None]]:
        """In the order in which they act. What one has freed counts for the next."""
        raise NotImplementedError

    @property
    def _cool_seconds(self) -> float:
        raise NotImplementedError

    @property
    def enabled(self) -> bool:
        return not self._gates.keys().isdisjoint(self._context.config.triggers.bands)

    async def run(self) -> None:
        if self._context.clock() < self._cool_until:
            return
        for gate in self._gates:
            if await self._context.relief.relieve(partial(self._assess, gate)):
                self._cool_until = self._context.clock() + self._cool_seconds

    def _assess(self, gate: str) -> Shortage | None:
        """The configuration may have changed since the last victim."""
        return self._gates[gate](gate) if gate in self._context.config.triggers.bands else None

    def _over_threshold(
        self, gate: str, used: int | None, candidates: Iterator[Candidate]
    ) -> Shortage | None:
        band, capacity = self._context.config.triggers.bands[gate], self._context.node.capacity[self.resource]
        if used is None or not (amount := usage_to_release(used, capacity, band)):
            return None
        cause = f"{gate}: the node's {self.resource} is at {used * 100 // capacity}%, over {band.start}%"
        return Shortage(resource=self.resource, amount=amount, cause=cause, candidates=list(candidates))

    def _by_usage(self, gate: str) -> Iterator[Candidate]:
        for pod in self._within_priority(gate):
            if _opted_in(pod, gate) and (usage := self._context.usage.latest(pod.uid)):
                yield Candidate(pod, usage.of(self.resource), _priority(pod), usage.of(self.resource))

    def _over_allocatable(self, gate: str) -> Shortage | None:
        """Requests of a revocable resource that have come to exceed what the node now lends."""
        context, band = self._context, self._context.config.triggers.bands[gate]
        if not context.sampler.is_measuring:
            return None
        for name in (f"kubernetes.io/{kind}-{self.resource}" for kind in ("batch", "mid")):
            holders = [
                (pod, pod.requests[name]) for pod in self._within_priority(gate) if name in pod.requests
            ]
            requested = sum(request for _, request in holders)
            allocatable = context.lent(name)
            amount = 0 if allocatable is None else requests_to_release(requested, allocatable, band)
            leaving = sum(request for pod, request in holders if context.evictor.is_leaving(pod))
            candidates = [
                Candidate(pod, request, _priority(pod), request)
                for pod, request in holders
                if _opted_in(pod, gate) and context.usage.latest(pod.uid) and context.evictor.may_evict(pod)
            ]
            if amount > leaving and candidates:
                return Shortage(
                    resource=self.resource,
                    amount=amount,
                    leaving_requests=leaving,
                    cause=f"{gate}: requests for {name} are over {band.start}% of allocatable",
                    candidates=candidates,
                )
        return None

    def _within_priority(self, gate: str) -> Iterator[AgentPod]:
        highest = self._context.config.triggers.highest_priority[gate]
        return (pod for pod in self._context.pods.values() if effective_priority(pod) <= highest)


def permits(pod: AgentPod, gate: str) -> bool:
    """An annotation that cannot be read permits no gate."""
    return _POLICY_ANNOTATION not in pod.annotations or gate in (
        annotated(pod, _POLICY_ANNOTATION, _names) or ()
    )


def _opted_in(pod: AgentPod, gate: str) -> bool:
    return pod.labels.get("koordinator.sh/eviction-enabled") == "true" and permits(pod, gate)


def _names(written: Any) -> frozenset[str]:
    if not isinstance(written, list):
        raise TypeError("expected a list of gates")
    return frozenset(written)


def _priority(pod: AgentPod) -> tuple[int, ...]:
    with suppress(ValueError):
        return effective_priority(pod), int(pod.labels.get("koordinator.sh/priority", "0"))
    return effective_priority(pod), 0
