"""The agent's picture of its node, and the configuration that follows from it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, Spec
from resourcereader.apis.nodeslo.resource import NodeSlo
from resourcereader.apis.nodeslo.spec import SPEC_TYPES
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.model.changes import Change
from resourcereader.model.errors import InputError
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.node_slo import slo_of
from resourcereader_agent.config.settings import Settings, settings_of
from resourcereader_agent.config.volcano import DEFAULTS, Sections, sections_for
from resourcereader_agent.model.objects import CONFIG_KEY, CONFIG_MAP, AgentNode, AgentPod

log = logging.getLogger(__name__)

# Long enough for a controller to put it back, even if its leader has to change first.
KEEP_DELETED_SLO_SECONDS = 20


class NodeView:
    """`settings` stays None, and the agent passive, until all is read and a configuration is valid."""

    def __init__(self, flags: Flags) -> None:
        self.node: AgentNode | None = None
        self.pods: dict[str, AgentPod] = {}
        """By UID. Terminating pods are here, and finished ones are not."""
        self.settings: Settings | None = None
        self.config_error: str | None = None
        self.synced = False
        self.on_node: list[Callable[[], None]] = []
        self.on_pods: list[Callable[[Sequence[Change[AgentPod]]], None]] = []
        self.on_config: list[Callable[[Settings], None]] = []
        self.on_config_error: list[Callable[[str], None]] = []
        self._config_map: ConfigMap | None = None
        self._valid_text: str | None = None
        self._sections: Sections | None = None
        self.slo_errors: dict[str, str] = {}
        self._flags = flags
        self._warn, self._complain = LogOnce(log), LogOnce(log, logging.ERROR)
        self._slo = AGENT_DEFAULTS
        self._slo_warnings: list[str] = []
        self._slo_expiry: asyncio.TimerHandle | None = None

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
        for old, new in changes:
            if new is not None:
                self.pods[new.uid] = new
            elif old is not None:
                del self.pods[old.uid]
        for listener in self.on_pods:
            listener(changes)

    def apply_config_maps(self, changes: Sequence[Change[ConfigMap]]) -> None:
        self._config_map = changes[-1][1]
        self._configure()

    def apply_node_slos(self, changes: Sequence[Change[NodeSlo]]) -> None:
        if self._slo_expiry is not None:
            self._slo_expiry.cancel()
        if (latest := changes[-1][1]) is not None:
            self.set_slo(latest.spec())
        else:
            self._slo_expiry = asyncio.get_running_loop().call_later(
                KEEP_DELETED_SLO_SECONDS, self.set_slo, {}
            )

    def set_slo(self, written: Spec) -> None:
        self._slo_warnings = []
        self._slo, errors = slo_of(
            written, self._slo, lambda text: self._slo_warnings.append(f"NodeSLO: {text}")
        )
        self.slo_errors = {field: f"NodeSLO: {error}" for field, error in errors.items()}
        for field in SPEC_TYPES:
            self._note_error(field, self.slo_errors.get(field), "That field is not applied.")
        self._configure()

    def note_synced(self) -> None:
        if not self.synced:
            self.synced = True
            self._configure()

    def _configure(self) -> None:
        if not self.synced or self.node is None:
            return
        if self._flags.stand_down:
            # The node is taken for one that has not opted in to anything.
            bare = replace(self.node, labels={}, annotations={})
            self._apply(settings_of(bare, DEFAULTS, AGENT_DEFAULTS, self._flags, log.warning))
            return
        warnings = list(self._slo_warnings)
        self._read_sections(self.node, warnings.append)
        # With the last valid sections, so that a node can opt out while the ConfigMap is broken.
        config = settings_of(self.node, self._sections or DEFAULTS, self._slo, self._flags, warnings.append)
        # A start on the defaults would undo what an earlier run applied, or evict by the wrong thresholds.
        passive = (self._sections is None and config.colocation) or (self.slo_errors and not self.settings)
        self._warn.only(warnings)
        if not passive:
            self._apply(config)

    def _apply(self, config: Settings) -> None:
        if config != self.settings:
            self.settings = config
            log.info("configured: %s", _summary(config))
            for listener in self.on_config:
                listener(config)

    def _read_sections(self, node: AgentNode, warn: Callable[[str], None]) -> None:
        try:
            if self._config_map is not None and CONFIG_KEY not in self._config_map.data:
                raise InputError("is missing")
            text = self._config_map.data[CONFIG_KEY] if self._config_map else None
            self._sections = DEFAULTS if text is None else sections_for(text, node.labels, warn)
            self._valid_text, self.config_error = text, None
        except InputError as error:
            if self._valid_text is not None:
                # The node's labels may have come to select another of its entries.
                with suppress(InputError):
                    self._sections = sections_for(self._valid_text, node.labels, warn)
            self.config_error = f"ConfigMap {CONFIG_MAP}: {CONFIG_KEY}: {error}"
        outcome = "The last valid one stays." if self._sections else "The agent is passive."
        self._note_error(CONFIG_MAP, self.config_error, outcome)

    def _note_error(self, source: str, message: str | None, outcome: str) -> None:
        if message is None:
            self._complain.over(source)
        elif self._complain(f"{message}. {outcome}", source):
            for listener in self.on_config_error:
                listener(message)


def _summary(config: Settings) -> str:
    if not config.opted_in:
        return "the node has not opted in to lending"
    lent = " and ".join(sorted(config.lent_resources)) if config.lending else ""
    marks = ", ".join(f"{name} {mark.low}%-{mark.high}%" for name, mark in config.watermarks.items())
    return f"lending {lent or 'nothing'}; watermarks {marks}"
