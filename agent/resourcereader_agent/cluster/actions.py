"""Everything that the agent changes in the cluster, so that a dry run can change none of it."""

import logging
from typing import Protocol

from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.reports import EVICTING_TAINT
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, Amounts
from resourcereader_agent.model.objects import AgentNode, AgentPod

log = logging.getLogger(__name__)


class EvictionRefusedError(ResourceReaderError):
    """The pod was certainly not evicted, as when a disruption budget forbids it."""


class Actions(Protocol):
    """The agent's writes. Each is tried once, and raises if it fails; the caller retries."""

    async def set_batch(self, amounts: Amounts | None) -> None:
        """Writes the batch resources and marks the node, in one step. None removes both."""

    async def set_taint(self, present: bool) -> None: ...

    async def evict(self, pod: AgentPod, grace_seconds: int, reason: str) -> None: ...

    async def delete(self, pod: AgentPod, grace_seconds: int, reason: str) -> None:
        """Unlike an eviction, this heeds no disruption budget."""

    def record(self, subject: AgentPod | AgentNode, severity: str, reason: str, message: str) -> None:
        """Leaves a Kubernetes Event, without waiting for it."""


class LoggedActions:
    """Logs each decision, and carries it out unless there is nothing to carry it out with."""

    def __init__(self, real: Actions | None) -> None:
        self._real = real
        self._prefix = "" if real else "dry run: "

    async def set_batch(self, amounts: Amounts | None) -> None:
        if self._real:
            await self._real.set_batch(amounts)
        figures = (
            f"{amounts[BATCH_CPU]}m of CPU and {amounts[BATCH_MEMORY] >> 20} MiB" if amounts else "nothing"
        )
        log.info("%snode status lends %s", self._prefix, figures)

    async def set_taint(self, present: bool) -> None:
        if self._real:
            await self._real.set_taint(present)
        log.info("%s%s the taint %s", self._prefix, "added" if present else "removed", EVICTING_TAINT)

    async def evict(self, pod: AgentPod, grace_seconds: int, reason: str) -> None:
        if self._real:
            await self._real.evict(pod, grace_seconds, reason)
        log.warning("%sevicted %s with %d s of grace: %s", self._prefix, pod.key, grace_seconds, reason)

    async def delete(self, pod: AgentPod, grace_seconds: int, reason: str) -> None:
        if self._real:
            await self._real.delete(pod, grace_seconds, reason)
        log.warning("%sdeleted %s with %d s of grace: %s", self._prefix, pod.key, grace_seconds, reason)

    def record(self, subject: AgentPod | AgentNode, severity: str, reason: str, message: str) -> None:
        if self._real:
            self._real.record(subject, severity, reason, message)
