"""Why a loan could not be taken back. While there is such a reason, nothing is lent."""

import logging
from collections.abc import Callable

from resourcereader.concurrency.log_once import LogOnce
from resourcereader_agent.cluster.actions import Actions
from resourcereader_agent.cluster.view import NodeView

log = logging.getLogger(__name__)


class Obstacles:
    """Each obstacle is logged, and left as an Event on the node, when it begins."""

    def __init__(self, view: NodeView, actions: Actions, *sources: Callable[[], str | None]) -> None:
        self.latest: str | None = None
        self._view = view
        self._actions = actions
        self._sources = sources
        self._warn = LogOnce(log)

    def current(self) -> str | None:
        self.latest = obstacle = next(filter(None, (source() for source in self._sources)), None)
        if obstacle is None:
            self._warn.over()
        elif self._warn(message := f"Nothing is lent: {obstacle}") and self._view.node:
            self._actions.record(self._view.node, "Warning", "LendingStopped", message)
        return obstacle
