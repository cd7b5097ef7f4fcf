"""The agent's picture of its node, and the settings that follow from it."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from resourcereader.model.changes import Change
from resourcereader.model.liqo_labels import ORIGIN_LABELS
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.last_good import LastGoodSources
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.model.objects import AgentNode, AgentPod

log = logging.getLogger(__name__)


class NodeView:
    """`settings` stays None, and the agent passive, until all is read and a configuration is valid."""

    def __init__(self, flags: Flags) -> None:
        self.node: AgentNode | None = None
        self.pods: dict[str, AgentPod] = {}
        """By UID. Terminating pods are here, and finished ones are not."""
        self.settings: Settings | None = None
        self.sources = LastGoodSources(flags, self._configure)
        self.synced = False
        self.why_out_of_touch: Callable[[], str | None] = lambda: None
        """Set by whatever fills the view."""
        self.on_node: list[Callable[[], None]] = []
        self.on_pods: list[Callable[[Sequence[Change[AgentPod]]], None]] = []
        self.on_config: list[Callable[[Settings], None]] = []

    def apply_nodes(self, changes: Sequence[Change[AgentNode]]) -> None:
        before, self.node = self.node, changes[-1][1]
        # Most changes are the agent's own writes of the loan, which no configuration depends on.
        if not (before and self.node) or (before.labels, before.annotations) != (
            self.node.labels,
            self.node.annotations,
        ):
            self._configure()
        for listener in self.on_node:
            listener()

    def apply_pods(self, changes: Sequence[Change[AgentPod]]) -> None:
        changes = [
            (old and self.pods.get(old.uid, old), new and self._still_borrowing(new)) for old, new in changes
        ]
        for old, new in changes:
            if new is not None:
                self.pods[new.uid] = new
            elif old is not None:
                del self.pods[old.uid]
        for listener in self.on_pods:
            listener(changes)

    def _still_borrowing(self, pod: AgentPod) -> AgentPod:
        """The operator may relabel a pod of their own. A peer may not make its pod an owner."""
        was = self.pods.get(pod.uid)
        is_peers = was and (was.dropped_its_mark or any(label in was.labels for label in ORIGIN_LABELS))
        return (
            replace(pod, dropped_its_mark=True)
            if was and is_peers and was.is_borrower and not pod.is_borrower
            else pod
        )

    def note_synced(self) -> None:
        if not self.synced:
            self.synced = True
            self._configure()

    def _configure(self) -> None:
        if not self.synced or self.node is None:
            return
        settings = self.sources.settings_for(self.node, is_first=self.settings is None)
        if settings is not None and settings != self.settings:
            self.settings = settings
            log.info("configured: %s", _summary(settings))
            for listener in self.on_config:
                listener(settings)


def _summary(config: Settings) -> str:
    if not config.opted_in:
        return "the node has not opted in to lending"
    lent = " and ".join(sorted(config.lent_resources)) if config.lending else ""
    marks = ", ".join(f"{name} {mark.low}%-{mark.high}%" for name, mark in config.watermarks.items())
    return f"lending {lent or 'nothing'}; watermarks {marks}"
