"""The one evictor. Everything in the agent that ends a pod goes through it."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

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
URGENT_GRACE_SECONDS = 15
# How long a borrower's disruption budget may hold up memory that is needed.
BUDGET_SECONDS = 15
# After this long without an attempt, the shortage is taken for a new one.
_FORGET_BLOCK_SECONDS = 30


@dataclass(slots=True)
class _Attempts:
    """What is remembered of one pod. Times are on the loop's clock."""

    asking: bool = False
    grace_ends: float | None = None
    refused_until: dict[bool, float] = field(default_factory=dict)
    """By urgency, or refusals for CPU could use up every turn that memory needs."""
    unsure_until: float = -math.inf
    first_blocked: float = -math.inf
    last_blocked: float = -math.inf


class Evictor:
    """Calls the Eviction API. It remembers who is leaving or was refused, so that none is asked twice."""

    def __init__(self, view: NodeView, actions: Actions, *, give_grace: bool, override_budgets: bool) -> None:
        self.outcomes: Counter[str] = Counter({"evicted": 0, "refused": 0, "deleted": 0})
        self._actions = actions
        self._give_grace = give_grace
        self._override_budgets = override_budgets
        self._clock = asyncio.get_running_loop().time
        self._attempts: dict[str, _Attempts] = {}
        self._view = view
        view.on_pods.append(self._forget)

    def is_leaving(self, pod: AgentPod, *, within: float = math.inf) -> bool:
        """Whether what the pod uses counts as freed: its grace period runs, and ends within that time."""
        left = self._grace_left(pod)
        return self._is_undecided(pod) or (left is not None and -KILL_SECONDS < left <= within)

    def lingers(self, pod: AgentPod) -> bool:
        """A terminating borrower with more grace left than an urgent eviction gives."""
        is_slow = (self._grace_left(pod) or 0) > URGENT_GRACE_SECONDS + 1
        return pod.is_borrower and is_slow and not self._is_undecided(pod)

    def may_evict(self, pod: AgentPod, rule: EvictionRule | None = None) -> bool:
        return may_be_evicted(pod, rule) and self._may_ask(pod, urgent=bool(rule and rule.is_urgent))

    async def evict(
        self, pod: AgentPod, reason: str, *, longest_grace: int | None = None, urgent: bool = False
    ) -> bool:
        """After a refusal, the pod may not be evicted for a while. Raises if the outcome is unknown.

        An urgent eviction can hurry a borrower that lingers, and in the end goes past a borrower's budget.
        """
        if not (may_be_evicted(pod) and self._may_ask(pod, urgent=urgent)):
            return False
        longest_grace = longest_grace if self._give_grace else 0
        grace = pod.grace_seconds if longest_grace is None else min(pod.grace_seconds, longest_grace)
        attempts = self._attempts.setdefault(pod.uid, _Attempts())
        # Set before the call, so that pressure on another resource cannot pick the same pod meanwhile.
        attempts.asking = True
        try:
            outcome = await self._end(pod, grace, reason, attempts, urgent=urgent)
        except EvictionRefusedError as error:
            log.warning("could not evict %s: %s", pod.key, error)
            self.outcomes["refused"] += 1
            self._actions.record(pod, "Warning", "EvictionFailed", f"Not evicted, though {reason}: {error}")
            attempts.refused_until[urgent] = self._clock() + RETRY_REFUSED_SECONDS
            return False
        except Exception as error:
            self._actions.record(pod, "Warning", "EvictionFailed", f"Perhaps not evicted: {error}")
            # It may have gone through, so nobody goes in its place until the watch has had time to tell.
            attempts.unsure_until = self._clock() + UNSURE_SECONDS
            if isinstance(error, StatusError):
                attempts.refused_until[urgent] = attempts.unsure_until + RETRY_REFUSED_SECONDS
            raise
        finally:
            attempts.asking = False
        self.outcomes[outcome] += 1
        how = "Evicted" if outcome == "evicted" else "Deleted in spite of its disruption budget,"
        self._actions.record(pod, "Warning", "Evicted", f"{how} because {reason}")
        attempts.grace_ends = self._clock() + grace
        return True

    async def _end(self, pod: AgentPod, grace: int, reason: str, attempts: _Attempts, *, urgent: bool) -> str:
        try:
            await self._actions.evict(pod, grace, reason)
        # Two budgets on one pod give a 500, whatever they allow.
        except (EvictionRefusedError, StatusError):
            if not (urgent and pod.is_borrower and self._override_budgets):
                raise
            now = self._clock()
            if now > attempts.last_blocked + _FORGET_BLOCK_SECONDS:
                attempts.first_blocked = now
            attempts.last_blocked = now
            if now < attempts.first_blocked + BUDGET_SECONDS:
                raise
            await self._actions.delete(pod, grace, reason)
            return "deleted"
        return "evicted"

    def _may_ask(self, pod: AgentPod, *, urgent: bool) -> bool:
        attempts = self._attempts.get(pod.uid)
        if pod.uid not in self._view.pods or (
            attempts and self._clock() < attempts.refused_until.get(urgent, 0)
        ):
            return False
        is_untouched = self._grace_left(pod) is None and not self._is_undecided(pod)
        return is_untouched or (urgent and self.lingers(pod))

    def _is_undecided(self, pod: AgentPod) -> bool:
        attempts = self._attempts.get(pod.uid)
        return attempts is not None and (attempts.asking or self._clock() < attempts.unsure_until)

    def _grace_left(self, pod: AgentPod) -> float | None:
        """None unless it is terminating."""
        if (attempts := self._attempts.get(pod.uid)) and attempts.grace_ends is not None:
            return attempts.grace_ends - self._clock()
        return None if pod.deleted_by is None else pod.deleted_by - time.time()

    def _forget(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if old is not None and new is None:
                self._attempts.pop(old.uid, None)
