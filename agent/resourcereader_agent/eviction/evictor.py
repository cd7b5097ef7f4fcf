"""The one evictor. Everything in the agent that ends a pod goes through it."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Sequence

from resourcereader.kube.failures import StatusError
from resourcereader.model.changes import Change
from resourcereader_agent.cluster.actions import Actions, EvictionRefusedError
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.model.eviction_rule import EvictionRule
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.model.roles import may_be_evicted

log = logging.getLogger(__name__)

RETRY_REFUSED_SECONDS = 10
UNSURE_SECONDS = 5
# From the end of a grace period until the kubelet has killed the pod and its memory is free.
KILL_SECONDS = 5


class Evictor:
    """Calls the Eviction API. It remembers who is leaving or was refused, so that none is asked twice."""

    def __init__(self, view: NodeView, actions: Actions, *, give_grace: bool = True) -> None:
        self.outcomes: Counter[str] = Counter({"evicted": 0, "refused": 0})
        self._actions = actions
        self._give_grace = give_grace
        self._clock = asyncio.get_running_loop().time
        self._grace_ends: dict[str, float] = {}
        self._refused_until: dict[str, float] = {}
        self._unsure_until: dict[str, float] = {}
        self._asking: set[str] = set()
        self._view = view
        view.on_pods.append(self._forget)

    def is_leaving(self, pod: AgentPod, *, within: float = math.inf) -> bool:
        """Whether what the pod uses counts as freed: its grace period runs, and ends within that time."""
        now = self._clock()
        if pod.uid in self._asking or now < self._unsure_until.get(pod.uid, 0):
            return True
        if pod.uid in self._grace_ends:
            return -KILL_SECONDS < self._grace_ends[pod.uid] - now <= within
        return pod.deleted_by is not None and -KILL_SECONDS < pod.deleted_by - time.time() <= within

    async def evict(self, pod: AgentPod, reason: str, *, longest_grace: int | None = None) -> bool:
        """After a refusal, the pod may not be evicted for a while. Raises if the outcome is unknown."""
        if not self.may_evict(pod):
            return False
        longest_grace = longest_grace if self._give_grace else 0
        grace = pod.grace_seconds if longest_grace is None else min(pod.grace_seconds, longest_grace)
        # Set before the call, so that pressure on another resource cannot pick the same pod meanwhile.
        self._asking.add(pod.uid)
        try:
            await self._actions.evict(pod, grace, reason)
        except EvictionRefusedError as error:
            log.warning("could not evict %s: %s", pod.key, error)
            self.outcomes["refused"] += 1
            self._actions.record(pod, "Warning", "EvictionFailed", f"Not evicted, though {reason}: {error}")
            self._remember(self._refused_until, pod, RETRY_REFUSED_SECONDS)
            return False
        except Exception as error:
            self._actions.record(pod, "Warning", "EvictionFailed", f"Perhaps not evicted: {error}")
            # It may have gone through, so nobody goes in its place until the watch has had time to tell.
            self._remember(self._unsure_until, pod, UNSURE_SECONDS)
            if isinstance(error, StatusError):
                self._remember(self._refused_until, pod, UNSURE_SECONDS + RETRY_REFUSED_SECONDS)
            raise
        else:
            self.outcomes["evicted"] += 1
            self._actions.record(pod, "Warning", "Evicted", f"Evicted because {reason}")
            self._remember(self._grace_ends, pod, grace)
            return True
        finally:
            self._asking.discard(pod.uid)

    def _remember(self, deadlines: dict[str, float], pod: AgentPod, seconds: float) -> None:
        if pod.uid in self._view.pods:
            deadlines[pod.uid] = self._clock() + seconds

    def may_evict(self, pod: AgentPod, rule: EvictionRule | None = None) -> bool:
        asked = pod.uid in self._grace_ends or self.is_leaving(pod)
        refused = self._clock() < self._refused_until.get(pod.uid, 0)
        return pod.uid in self._view.pods and may_be_evicted(pod, rule) and not (asked or refused)

    def _forget(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if old is not None and new is None:
                for deadlines in (self._grace_ends, self._refused_until, self._unsure_until):
                    deadlines.pop(old.uid, None)
