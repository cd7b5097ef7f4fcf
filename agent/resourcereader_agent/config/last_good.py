"""What stays in force when the ConfigMap or the NodeSLO is broken or deleted."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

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

T = TypeVar("T")
log = logging.getLogger(__name__)

# Long enough for a controller to put it back, even if its leader has to change first.
KEEP_DELETED_SLO_SECONDS = 20


class _LastValidText:
    """Of one ConfigMap. It is read again each time, since the node's labels may select another entry."""

    _text: str | None = None

    def read(
        self, current: Callable[[], str | None], parse: Callable[[str], T], default: T
    ) -> tuple[T | None, str]:
        """What is in force, if anything, and why the current text is refused."""
        try:
            text = current()
            found, self._text = default if text is None else parse(text), text
        except InputError as error:
            with suppress(InputError):
                return None if self._text is None else parse(self._text), str(error)
            return None, str(error)
        return found, ""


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
        self._valid_terms, self._valid_sections = _LastValidText(), _LastValidText()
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
        name = self._flags.lending_config_map
        terms, why = self._valid_terms.read(
            lambda: _text_in(self._lending_map, LENDING_KEY, is_required=bool(name)),
            lambda text: terms_for(text, node.labels),
            Terms(),
        )
        self._note_error(LENDING_KEY, why and f"ConfigMap {name}: {LENDING_KEY}: {why}", _outcome(terms))
        return terms

    def _read_sections(self, node: AgentNode, warn: Callable[[str], None]) -> None:
        sections, why = self._valid_sections.read(
            lambda: _text_in(self._config_map, CONFIG_KEY, is_required=False),
            lambda text: sections_for(text, node.labels, warn),
            DEFAULTS,
        )
        self._sections = sections or self._sections
        message = why and f"ConfigMap {CONFIG_MAP}: {CONFIG_KEY}: {why}"
        self._note_error(CONFIG_MAP, message, _outcome(self._sections))

    def _note_error(self, source: str, message: str | None, outcome: str) -> None:
        if not message:
            self.errors.pop(source, None)
            self._complain.over(source)
            return
        self.errors[source] = message
        if self._complain(f"{message}. {outcome}", source):
            for listener in self.on_error:
                listener(message)


def _text_in(config_map: ConfigMap | None, key: str, *, is_required: bool) -> str | None:
    if config_map is None and not is_required:
        return None
    if config_map is None or key not in config_map.data:
        raise InputError("is missing" + ", as is the ConfigMap" * (config_map is None))
    return config_map.data[key]


def _outcome(in_force: object) -> str:
    return "The last valid one stays." if in_force else "The agent is passive."
