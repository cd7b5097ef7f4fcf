"""Why a loan could not be taken back. While there is such a reason, nothing is lent."""

import asyncio
import logging
from collections.abc import Callable

from resourcereader.concurrency.log_once import LogOnce
from resourcereader_agent.cluster.actions import Actions
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.usage.sampler import Sampler

log = logging.getLogger(__name__)

# A borrower's status can say Running a moment before its cgroup shows, or after it has gone.
_LOST_SECONDS = 10


class Obstacles:
    """Each obstacle is logged, and left as an Event on the node, when it begins."""

    def __init__(
        self, view: NodeView, sampler: Sampler, actions: Actions, why_no_limits: Callable[[], str | None]
    ) -> None:
        self._view = view
        self._sampler = sampler
        self._actions = actions
        self._why_no_limits = why_no_limits
        self._clock = asyncio.get_running_loop().time
        self._lost_since: dict[str, float] = {}
        self._warn = LogOnce(log)

    def current(self) -> str | None:
        obstacle = self._lost_borrower() or self._view.why_out_of_touch() or self._why_no_limits()
        if obstacle is None:
            self._warn.over()
        elif self._warn(message := f"Nothing is lent: {obstacle}") and self._view.node:
            self._actions.record(self._view.node, "Warning", "LendingStopped", message)
        return obstacle

    def _lost_borrower(self) -> str | None:
        now = self._clock()
        self._lost_since = {
            each.pod.key: self._lost_since.get(each.pod.key, now)
            for each in self._sampler.pods.values()
            if each.is_borrower and not each.meter.has_cgroup
            if each.pod.phase == "Running" and each.pod.deleted_by is None and not each.gone_at
        }
        lost = next((key for key, since in self._lost_since.items() if now > since + _LOST_SECONDS), None)
        return (
            lost
            and f"the cgroup of the borrower {lost} cannot be found; check --host-root and --kube-cgroup-root"
        )
