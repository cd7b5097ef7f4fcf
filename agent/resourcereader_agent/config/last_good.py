"""What stays in force when the ConfigMap or the NodeSLO is broken or deleted."""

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
from resourcereader_agent.config.lending import LENDING_KEY, Terms, terms_for
from resourcereader_agent.config.node_slo import slo_of
from resourcereader_agent.config.settings import Settings, settings_of
from resourcereader_agent.config.volcano import DEFAULTS, Sections, sections_for
from resourcereader_agent.model.objects import CONFIG_KEY, CONFIG_MAP, AgentNode

log = logging.getLogger(__name__)

# Long enough for a controller to put it back, even if its leader has to change first.
KEEP_DELETED_SLO_SECONDS = 20


class LastGoodSources:
    """The last valid ConfigMap and NodeSLO. It calls `on_change` when the settings may have changed."""

    def __init__(self, flags: Flags, on_change: Callable[[], None]) -> None:
        self.errors: dict[str, str] = {}
        """What is refused now: the ConfigMap, or fields of the NodeSLO."""
        self.on_error: list[Callable[[str], None]] = []
        self._flags = flags
        self._on_change = on_change
        self._warn, self._complain = LogOnce(log), LogOnce(log, logging.ERROR)
        self._config_map: ConfigMap | None = None
        self._lending_map: ConfigMap | None = None
        self._valid_lending: str | None = None
        self._valid_text: str | None = None
        self._sections: Sections | None = None
        self._slo = AGENT_DEFAULTS
        self._slo_warnings: list[str] = []
        self._slo_expiry: asyncio.TimerHandle | None = None

    def apply_config_maps(self, changes: Sequence[Change[ConfigMap]]) -> None:
        self._config_map = changes[-1][1]
        self._on_change()

    def apply_lending_maps(self, changes: Sequence[Change[ConfigMap]]) -> None:
        self._lending_map = changes[-1][1]
        self._on_change()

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
        for field in SPEC_TYPES:
            self._note_error(
                field, errors.get(field) and f"NodeSLO: {errors[field]}", "That field is not applied."
            )
        self._on_change()

    def settings_for(self, node: AgentNode, *, is_first: bool) -> Settings | None:
        """None if the agent must stay passive."""
        if self._flags.stand_down:
            # The node is taken for one that has not opted in to anything.
            bare = replace(node, labels={}, annotations={})
            return settings_of(bare, DEFAULTS, AGENT_DEFAULTS, self._flags, log.warning)
        warnings = list(self._slo_warnings)
        self._read_sections(node, warnings.append)
        # With the last valid sections, so that a node can opt out while the ConfigMap is broken.
        terms = self._read_terms(node)
        settings = settings_of(
            node, self._sections or DEFAULTS, self._slo, self._flags, warnings.append, terms
        )
        self._warn.only(warnings)
        # A start on the defaults would undo what an earlier run applied, or evict by the wrong thresholds.
        slo_refused = not self.errors.keys().isdisjoint(SPEC_TYPES)
        return (
            None
            if (self._sections is None and settings.colocation)
            or (terms is None and settings.opted_in)
            or (slo_refused and is_first)
            else settings
        )

    def _read_terms(self, node: AgentNode) -> Terms | None:
        """A ConfigMap that is deleted stays in force, since the chart always has one."""
        text, message = self._lending_map.data.get(LENDING_KEY) if self._lending_map else None, None
        terms: Terms | None = Terms()
        try:
            if text is not None:
                terms, self._valid_lending = terms_for(text, node.labels), text
            elif self._flags.lending_config_map:
                raise InputError("is missing" + ", as is the ConfigMap" * (self._lending_map is None))
        except InputError as error:
            message = f"ConfigMap {self._flags.lending_config_map}: {LENDING_KEY}: {error}"
            terms = None
            if self._valid_lending is not None:
                with suppress(InputError):
                    terms = terms_for(self._valid_lending, node.labels)
        self._note_error(
            LENDING_KEY, message, "The last valid one stays." if terms else "The agent is passive."
        )
        return terms

    def _read_sections(self, node: AgentNode, warn: Callable[[str], None]) -> None:
        try:
            if self._config_map is not None and CONFIG_KEY not in self._config_map.data:
                raise InputError("is missing")
            text = self._config_map.data[CONFIG_KEY] if self._config_map else None
            self._sections = DEFAULTS if text is None else sections_for(text, node.labels, warn)
            self._valid_text, message = text, None
        except InputError as error:
            if self._valid_text is not None:
                # The node's labels may have come to select another of its entries.
                with suppress(InputError):
                    self._sections = sections_for(self._valid_text, node.labels, warn)
            message = f"ConfigMap {CONFIG_MAP}: {CONFIG_KEY}: {error}"
        outcome = "The last valid one stays." if self._sections else "The agent is passive."
        self._note_error(CONFIG_MAP, message, outcome)

    def _note_error(self, source: str, message: str | None, outcome: str) -> None:
        if message is None:
            self.errors.pop(source, None)
            self._complain.over(source)
            return
        self.errors[source] = message
        if self._complain(f"{message}. {outcome}", source):
            for listener in self.on_error:
                listener(message)
