"""Takes a dead agent's loan out of node status, where the scheduler would go on believing it.

An agent that this server does not hear may be alive and talking to others. So the server first labels the
node. An agent that is alive, and can reach the API server, removes that label at once.
"""

import asyncio
import logging
import math
from collections.abc import Callable
from http import HTTPStatus

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.errors import UnavailableError
from resourcereader.model.records import NodeRecord
from resourcereader.model.reports import SILENT_LABEL
from resourcereader.model.resources import BATCH_OVERLAPS, quantity_of

log = logging.getLogger(__name__)

ANSWER_SECONDS = 20
_ASK_AGAIN_SECONDS = 50
_SWEEP_SECONDS = 2


class DeadAgents:
    """It only ever lowers a figure, to what the node's pods request. So replicas need not agree who acts."""

    def __init__(
        self, monitor: LocalMonitor, api: ApiClient, clock: Callable[[], float] | None = None
    ) -> None:
        self.cleared = 0
        self._monitor = monitor
        self._api = api
        self._asked_at: dict[str, float] = {}
        self._labelled_since: dict[str, float] = {}
        self._clock = clock or asyncio.get_running_loop().time
        self._warn = LogOnce(log, rewordings=False)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_SECONDS)
            unheard = [] if self._monitor.unknown_because else self._monitor.reports.unheard()
            now = self._clock()
            self._asked_at = {
                name: at for name, at in self._asked_at.items() if now < at + _ASK_AGAIN_SECONDS
            }
            self._labelled_since = {
                node.key: self._labelled_since.get(node.key, now)
                for node in unheard
                if SILENT_LABEL in node.labels
            }
            try:
                for node in unheard:
                    # Each write takes a moment, in which the agent may have come back.
                    if self._monitor.reports.nodes.get(node.key) is node:
                        await self._look_at(node)
            except (AccessError, UnavailableError) as error:
                self._warn(f"the loans of silent agents stay in node status: {error}")
                await asyncio.sleep(ANSWER_SECONDS)

    async def _look_at(self, node: NodeRecord) -> None:
        held = self._monitor.held_on(node.key)
        lowered = {
            name: str(quantity_of(name, held.get(name, 0)))
            for name in BATCH_OVERLAPS
            if node.allocatable.get(name, 0) > held.get(name, 0)
        }
        if lowered and node.key not in self._labelled_since and node.key not in self._asked_at:
            await self._patch(node, {"metadata": {"labels": {SILENT_LABEL: "true"}}})
            self._asked_at[node.key] = self._clock()
        elif lowered and self._clock() >= self._labelled_since.get(node.key, math.inf) + ANSWER_SECONDS:
            if not await self._patch(node, {"status": {"capacity": lowered, "allocatable": lowered}}):
                self._labelled_since[node.key] = self._clock()
                return
            self.cleared += 1
            log.warning("the agent of %s is silent, so that node no longer lends", node.key)

    async def _patch(self, node: NodeRecord, patch: object) -> bool:
        """False if this one node was refused, which must not hold up the others."""
        try:
            await self._api.call(
                "PATCH", f"/api/v1/nodes/{node.key}/status", patch, needs="patch nodes/status"
            )
        except StatusError as error:
            if error.code >= HTTPStatus.TOO_MANY_REQUESTS:
                raise
            self._warn(f"the loan of {node.key} stays in node status: {error}", node.key)
            return False
        self._warn.only(())
        return True
