"""Tells handlers of the node's pods."""

import asyncio
from collections.abc import Sequence

from resourcereader.model.changes import Change
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.model.events import PodEvent, Readiness
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.plugins.queues import EventQueue

RESYNC_SECONDS = 900


class PodProbe:
    """Reports a pod from the moment it is bound, ready or not, until it starts to terminate."""

    name = "PodProbe"

    def __init__(self, view: NodeView, queue: EventQueue) -> None:
        self._view = view
        self._queue = queue
        view.on_pods.append(self._report)

    def refresh(self, config: Settings) -> None:
        """A handler that has just become active must see the pods that are already running."""
        self._report_all()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(RESYNC_SECONDS)
            self._report_all()

    def _report_all(self) -> None:
        self._report([(pod, pod) for pod in self._view.pods.values()])

    def _report(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if new is not None and new.deleted_by is None:
                if self._view.settings is not None:
                    self._queue.put(PodEvent(new, Readiness.of(old)))
            elif old is not None:
                self._queue.discard(old.uid)
