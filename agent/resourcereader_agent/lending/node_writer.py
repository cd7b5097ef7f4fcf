"""Keeps the Node object in step with what the agent wants, with few writes."""

import asyncio
from collections.abc import Callable

from resourcereader.concurrency.workqueue import RetryPolicy, WorkQueue
from resourcereader.model.reports import SILENT_LABEL
from resourcereader.model.resources import BATCH_OVERLAPS, Amounts
from resourcereader.model.status_damping import OVERDUE_SECONDS, status_is_due
from resourcereader_agent.cluster.actions import Actions
from resourcereader_agent.cluster.view import NodeView

# A cut is written at once. A rise waits this long after the last write, and a small change far longer.
RISE_SECONDS = 5


class NodeWriter:
    """Touches nothing until it is told what is wanted, and repairs what others change.

    Node status never shows less than running borrowers request, since a restarting kubelet would kill those
    that no longer fit. So the figures and the mark outlast lending, until the last borrower has gone.

    `work` needs exactly one worker, or the mark could be removed while a taint is on its way.
    """

    def __init__(self, view: NodeView, actions: Actions, *, standing_down: bool) -> None:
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
        self._standing_down = standing_down
        self._is_doubted = False
        self._requested: Amounts | None = None
        """By the borrowers that run. None if there is no borrower."""
        view.on_node.append(self._look)
        view.on_pods.append(self._count_borrowers)

    def want_batch(self, amounts: Amounts) -> None:
        self._wanted_batch, self._removing = amounts, False
        self._schedule()

    def remove_batch(self) -> None:
        self._wanted_batch, self._removing = None, True
        self._schedule()

    def want_taint(self, present: bool) -> None:
        self._wanted_taint = present
        self._schedule()

    def _count_borrowers(self, _: object) -> None:
        borrowers = [pod for pod in self._view.pods.values() if pod.is_borrower and not self._standing_down]
        # A pod that is bound by name has passed no check yet, and must not make its own room.
        running = [pod.requests for pod in borrowers if pod.is_admitted]
        # Room that is still shown when a pod ends goes to its replacement. With no survivor, nobody needs it.
        if all(pod.deleted_by is not None for pod in borrowers if pod.is_admitted):
            running = []
        requested = {name: sum(each.get(name, 0) for each in running) for name in BATCH_OVERLAPS}
        self._requested = requested if borrowers else None
        self._schedule()

    def _look(self) -> None:
        if (node := self._view.node) is not None:
            self._tainted, self._is_doubted = node.tainted, SILENT_LABEL in node.labels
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
        if self._due_batch() is not None or self._removal_is_due():
            self.work.add_unless_failing("status")

    @property
    def _is_winding_down(self) -> bool:
        return self._removing and self._requested is not None and self.shown is not None

    def _removal_is_due(self) -> bool:
        # The mark goes last, since it is what tells a restarted agent that the taint is its own.
        return self._removing and not self._is_winding_down and not self._taint_is_due()

    def _taint_is_due(self) -> bool:
        return self._wanted_taint is not None and self._wanted_taint != self._tainted

    def _due_batch(self) -> Amounts | None:
        loan = dict.fromkeys(BATCH_OVERLAPS, 0) if self._is_winding_down else self._wanted_batch
        if loan is None:
            return None
        floor, shown = self._requested or dict.fromkeys(loan, 0), self.shown
        since = self._clock() - self._written_at
        if shown is not None and since < RISE_SECONDS:
            loan = {name: min(figure, shown[name]) for name, figure in loan.items()}
        wanted = {name: max(figure, floor[name]) for name, figure in loan.items()}
        if shown is None or self._is_doubted:
            return wanted
        due = any(
            status_is_due(shown[name], figure, overdue=since >= OVERDUE_SECONDS or figure == floor[name])
            or shown[name] < floor[name]
            for name, figure in wanted.items()
        )
        return wanted if due else None

    async def _write(self, part: str) -> None:
        if part == "taint":
            if self._taint_is_due():
                present = bool(self._wanted_taint)
                await self._actions.set_taint(present)
                self._tainted = present
        elif self._removal_is_due():
            await self._actions.set_batch(None)
            # From here on the node is somebody else's again, taint included.
            self._removing, self._wanted_taint = False, None
            self._show(None)
        elif (amounts := self._due_batch()) is not None:
            await self._actions.set_batch(amounts)
            self._written_at, self._is_doubted = self._clock(), False
            self._show(amounts)
        # Once this key's run of failures has been cleared.
        asyncio.get_running_loop().call_soon(self._schedule)
