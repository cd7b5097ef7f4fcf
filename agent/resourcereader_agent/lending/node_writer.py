"""Keeps the Node object in step with what the agent wants, with few writes."""

import asyncio
from collections.abc import Callable

from resourcereader.concurrency.workqueue import RetryPolicy, WorkQueue
from resourcereader.model.resources import BATCH_OVERLAPS, Amounts
from resourcereader.model.status_damping import OVERDUE_SECONDS, status_is_due
from resourcereader_agent.cluster.actions import Actions
from resourcereader_agent.cluster.view import NodeView

# A cut is written at once. A rise waits this long after the last write, and a small change far longer.
RISE_SECONDS = 5


class NodeWriter:
    """Touches nothing until it is told what is wanted, and repairs what others change.

    `work` needs exactly one worker, or the mark could be removed while a taint is on its way.
    """

    def __init__(self, view: NodeView, actions: Actions) -> None:
        self.shown: Amounts | None = None
        """The batch figures in node status, if the node is marked as ours."""
        self.on_shown: Callable[[], None] = lambda: None
        self.work = WorkQueue("node", self._write, RetryPolicy(base_seconds=0.2, cap_seconds=10))
        self._view = view
        self._actions = actions
        self._clock = asyncio.get_running_loop().time
        self._wanted_batch: Amounts | None = None
        self._removing = False
        self._written_at = float("-inf")
        self._tainted = False
        self._wanted_taint: bool | None = None
        view.on_node.append(self._look)

    def want_batch(self, amounts: Amounts) -> None:
        self._wanted_batch, self._removing = amounts, False
        self._schedule()

    def remove_batch(self) -> None:
        self._wanted_batch, self._removing = None, True
        self._schedule()

    def want_taint(self, present: bool) -> None:
        self._wanted_taint = present
        self._schedule()

    def _look(self) -> None:
        if (node := self._view.node) is not None:
            self._tainted = node.tainted
            self._show(
                {name: node.allocatable.get(name, 0) for name in BATCH_OVERLAPS} if node.marked else None
            )
            self._schedule()

    def _show(self, shown: Amounts | None) -> None:
        self.shown = shown
        self.on_shown()

    def _schedule(self) -> None:
        if self._taint_is_due():
            self.work.add_unless_failing("taint")
        # The mark goes last, since it is what tells a restarted agent that the taint is its own.
        if self._due_batch() is not None or (self._removing and not self._taint_is_due()):
            self.work.add_unless_failing("status")

    def _taint_is_due(self) -> bool:
        return self._wanted_taint is not None and self._wanted_taint != self._tainted

    def _due_batch(self) -> Amounts | None:
        wanted, shown, since = self._wanted_batch, self.shown, self._clock() - self._written_at
        if wanted is None or shown is None:
            return wanted
        if since < RISE_SECONDS:
            wanted = {name: min(figure, shown[name]) for name, figure in wanted.items()}
        due = any(
            status_is_due(shown[name], wanted[name], overdue=since >= OVERDUE_SECONDS) for name in wanted
        )
        return wanted if due else None

    async def _write(self, part: str) -> None:
        if part == "taint":
            if self._taint_is_due():
                present = bool(self._wanted_taint)
                await self._actions.set_taint(present)
                self._tainted = present
        elif self._removing and not self._taint_is_due():
            await self._actions.set_batch(None)
            # From here on the node is somebody else's again, taint included.
            self._removing, self._wanted_taint = False, None
            self._show(None)
        elif (amounts := self._due_batch()) is not None:
            await self._actions.set_batch(amounts)
            self._written_at = self._clock()
            self._show(amounts)
        # Once this key's run of failures has been cleared.
        asyncio.get_running_loop().call_soon(self._schedule)
