"""The agent's picture of its node, and the configuration that follows from it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.resource import NodeSlo
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.model.changes import Change
from resourcereader.model.errors import InputError
from resourcereader_agent.config.node_slo import NO_SLO, slo_of
from resourcereader_agent.config.settings import AgentConfig, config_of
from resourcereader_agent.config.volcano import DEFAULTS, Sections, sections_for
from resourcereader_agent.model.objects import CONFIG_KEY, CONFIG_MAP, AgentNode, AgentPod

log = logging.getLogger(__name__)

# Long enough for a controller to put it back, even if its leader has to change first.
KEEP_DELETED_SLO_SECONDS = 20


class NodeView:
    """`config` stays None, and the agent passive, until all is read and a configuration is valid."""

    def __init__(
        self, allows: Callable[[str], bool] = lambda _: True, *, standing_down: bool = False
    ) -> None:
        """`allows` says whether the flags leave a feature gate open."""
        self.node: AgentNode | None = None
        self.pods: dict[str, AgentPod] = {}
        """By UID. Terminating pods are here, and finished ones are not."""
        self.config: AgentConfig | None = None
        self.config_error: str | None = None
        self.synced = False
        self.on_node: list[Callable[[], None]] = []
        self.on_pods: list[Callable[[Sequence[Change[AgentPod]]], None]] = []
        self.on_config: list[Callable[[AgentConfig], None]] = []
        self.on_config_error: list[Callable[[str], None]] = []
        self._config_map: ConfigMap | None = None
        self._valid_text: str | None = None
        self._sections: Sections | None = None
        self._warnings: set[str] = set()
        self.slo_errors: dict[str, str] = {}
        self.standing_down = standing_down
        """If set, the node is taken for one that has not opted in to anything."""
        self._allows = allows
        self._slo = NO_SLO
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
        self._slo_warnings, earlier = [], self.slo_errors
        self._slo, errors = slo_of(
            written, self._slo, lambda text: self._slo_warnings.append(f"NodeSLO: {text}")
        )
        self.slo_errors = {field: f"NodeSLO: {error}" for field, error in errors.items()}
        for field, message in self.slo_errors.items():
            if message != earlier.get(field):
                log.error("%s. That field is not applied.", message)
                for listener in self.on_config_error:
                    listener(message)
        self._configure()

    def note_synced(self) -> None:
        if not self.synced:
            self.synced = True
            self._configure()

    def _configure(self) -> None:
        if not self.synced or self.node is None:
            return
        if self.standing_down:
            self._apply(config_of(DEFAULTS, replace(self.node, labels={}, annotations={}), lambda _: None))
            return
        warnings = list(self._slo_warnings)
        self._read_sections(self.node, warnings.append)
        # With the last valid sections, so that a node can opt out while the ConfigMap is broken.
        config = config_of(self._sections or DEFAULTS, self.node, warnings.append, self._slo, self._allows)
        # A start on the defaults would undo what an earlier run applied, or evict by the wrong thresholds.
        passive = (self._sections is None and config.colocation) or (self.slo_errors and not self.config)
        for warning in sorted(set(warnings) - self._warnings):
            log.warning("%s", warning)
        self._warnings = set(warnings)
        if not passive:
            self._apply(config)

    def _apply(self, config: AgentConfig) -> None:
        if config != self.config:
            self.config = config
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
            message = f"ConfigMap {CONFIG_MAP}: {CONFIG_KEY}: {error}"
            if message != self.config_error:
                self.config_error = message
                log.error(
                    "%s. %s",
                    message,
                    "The last valid one stays." if self._sections else "The agent is passive.",
                )
                for listener in self.on_config_error:
                    listener(message)


def _summary(config: AgentConfig) -> str:
    if not config.opted_in:
        return "the node has not opted in to lending"
    lent = " and ".join(sorted(config.lent_resources)) if config.lending else ""
    marks = ", ".join(f"{name} {mark.low}%-{mark.high}%" for name, mark in config.watermarks.items())
    return f"lending {lent or 'nothing'}; watermarks {marks}"
