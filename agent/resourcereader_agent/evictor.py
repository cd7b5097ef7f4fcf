"""The one evictor. Everything in the agent that ends a pod goes through it."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from resourcereader.changes import Change
from resourcereader_agent.actions import Actions, EvictionRefusedError
from resourcereader_agent.objects import AgentPod
from resourcereader_agent.view import NodeView

log = logging.getLogger(__name__)

RETRY_REFUSED_SECONDS = 10


class Candidate(NamedTuple):
    pod: AgentPod
    usage: int
    """Of the resource that is short."""


class Evictor:
    def __init__(self, view: NodeView, actions: Actions) -> None:
        self.outcomes: Counter[str] = Counter({"evicted": 0, "refused": 0})
        self._actions = actions
        self._clock = asyncio.get_running_loop().time
        self._grace_ends: dict[str, float] = {}
        self._refused_until: dict[str, float] = {}
        self._view = view
        view.on_pods.append(self._forget)

    def is_leaving(self, pod: AgentPod) -> bool:
        """Whether what the pod uses counts as freed: it is terminating, and within its grace period."""
        if pod.uid in self._grace_ends:
            return self._clock() < self._grace_ends[pod.uid]
        return pod.deleted_by is not None and time.time() < pod.deleted_by

    def choose(self, candidates: Iterable[Candidate]) -> Candidate | None:
        """The lowest priority, and then the highest usage."""
        allowed = (each for each in candidates if self._may_evict(each.pod))
        return min(allowed, key=lambda each: (each.pod.priority, -each.usage, each.pod.key), default=None)

    async def evict(self, pod: AgentPod, reason: str, *, longest_grace: int | None = None) -> None:
        """After a refusal, `choose` passes the pod over for a while. Raises if the outcome is unknown."""
        if not self._may_evict(pod):
            return
        grace = pod.grace_seconds if longest_grace is None else min(pod.grace_seconds, longest_grace)
        # Set before the call, so that pressure on another resource cannot pick the same pod meanwhile.
        self._grace_ends[pod.uid] = float("inf")
        try:
            await self._actions.evict(pod, grace, reason)
        except BaseException as error:
            self._grace_ends.pop(pod.uid, None)
            if isinstance(error, Exception):
                self._actions.record(
                    pod, "Warning", "EvictionFailed", f"Not evicted, though {reason}: {error}"
                )
            if not isinstance(error, EvictionRefusedError):
                raise
            log.warning("could not evict %s: %s", pod.key, error)
            self.outcomes["refused"] += 1
            if pod.uid in self._view.pods:
                self._refused_until[pod.uid] = self._clock() + RETRY_REFUSED_SECONDS
        else:
            self.outcomes["evicted"] += 1
            self._actions.record(pod, "Warning", "Evicted", f"Evicted because {reason}")
            if pod.uid in self._grace_ends:
                # The kubelet allows any pod two seconds.
                self._grace_ends[pod.uid] = self._clock() + max(grace, 2)

    def _may_evict(self, pod: AgentPod) -> bool:
        spared = pod.is_critical or pod.deleted_by is not None or pod.uid in self._grace_ends
        return (
            not spared and pod.uid in self._view.pods and self._clock() >= self._refused_until.get(pod.uid, 0)
        )

    def _forget(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if old is not None and new is None:
                self._grace_ends.pop(old.uid, None)
                self._refused_until.pop(old.uid, None)
