"""Hands the loan to node status and to the servers, in the safe order."""

from collections.abc import Callable

from resourcereader.model.reports import Report
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, BATCH_OVERLAPS
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.lending.node_writer import NodeWriter
from resourcereader_agent.model.events import NodeResourcesEvent
from resourcereader_clients.rpc.publisher import Publisher


class OverSubscription:
    """Publishes the lesser of the loan and node status: so a cut goes out first, and a rise goes out last."""

    name = "OverSubscription"

    def __init__(
        self,
        node_name: str,
        view: NodeView,
        writer: NodeWriter,
        publisher: Publisher,
        state_and_reason: Callable[[], tuple[str, str]],
    ) -> None:
        self.active = False
        self._state_and_reason = state_and_reason
        self._node_name = node_name
        self._view = view
        self._writer = writer
        self._publisher = publisher
        self._loan: NodeResourcesEvent | None = None
        writer.on_shown = self._publish

    def refresh(self, config: Settings) -> None:
        was_active, self.active = self.active, config.lending
        if self.active:
            return
        node = self._view.node
        # A node that has opted in and says nothing would count as silent.
        if self._loan is not None or (node and node.marked) or config.opted_in:
            self._loan = NodeResourcesEvent(0, 0)
            self._publish()
        # Figures on a node that has not opted in, and that we never marked, are somebody else's.
        has_figures = node is not None and not node.allocatable.keys().isdisjoint(BATCH_OVERLAPS)
        if was_active or (node and node.marked) or (config.opted_in and has_figures):
            self._writer.remove_batch()

    async def handle(self, event: NodeResourcesEvent) -> None:
        self._loan = event
        self._publish()
        self._writer.want_batch({BATCH_CPU: event.millicores, BATCH_MEMORY: event.memory_bytes})

    def _publish(self) -> None:
        if self._loan is None:
            return
        shown, (state, reason) = self._writer.shown or {}, self._state_and_reason()
        report = Report(
            node=self._node_name,
            millicores=min(self._loan.millicores, shown.get(BATCH_CPU, 0)),
            memory_bytes=min(self._loan.memory_bytes, shown.get(BATCH_MEMORY, 0)),
            under_pressure=self._loan.under_pressure,
            state=state,
            reason=reason,
        )
        self._publisher.publish(report)
