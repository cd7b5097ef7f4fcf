"""The merged configuration, and the cache that keeps each key's last good value."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from types import MappingProxyType

from resourcereader.model.errors import InputError, UnavailableError
from resourcereader_server.slo.extensions import NO_CONFIGS, ExtensionConfigs, ExtensionRunner
from resourcereader_server.slo.sections import (
    SPEC_FIELDS,
    UNSET,
    Section,
    parse_section,
    refuse_near_miss,
)

DEFAULT_NAME = "slo-controller-config"
DEFAULT_NAMESPACE = "koordinator-system"


@dataclass(frozen=True, kw_only=True)
class SloConfig:
    """Immutable at every depth."""

    sections: Mapping[str, Section]
    """By key of the ConfigMap. A bad key is absent if no good value of it is known."""
    errors: Mapping[str, str]
    """Why each bad key was refused."""
    warnings: tuple[str, ...]
    extensions: ExtensionConfigs


class ConfigCache:
    """A key whose new text is refused keeps its last good value, and holds up no other key."""

    def __init__(self, extensions: ExtensionRunner) -> None:
        self._extensions = extensions
        self._config: SloConfig | None = None

    @property
    def available(self) -> bool:
        """Whether the ConfigMap has been read, or found absent."""
        return self._config is not None

    @property
    def config(self) -> SloConfig:
        if self._config is None:
            raise UnavailableError("the ConfigMap has not been read yet")
        return self._config

    def update(self, data: Mapping[str, str], saved: Mapping[str, str] = MappingProxyType({})) -> SloConfig:
        """A bad key takes its text from `saved`, or else stays as it was."""
        before = self._config
        sections = dict(before.sections) if before else {}
        errors, warnings = {}, []
        for key in SPEC_FIELDS:
            try:
                if key not in data:
                    refuse_near_miss(key, data.keys() - SPEC_FIELDS.keys())
                sections[key] = _parsed(key, data.get(key, UNSET), sections.get(key))
                warnings += [f"{key}: {warning}" for warning in sections[key].warnings]
            except InputError as error:
                errors[key] = str(error)
                with suppress(InputError, KeyError):
                    sections[key] = _parsed(key, saved[key], sections.get(key))
        extensions = self._extensions.merge(
            before.extensions if before else NO_CONFIGS, data, warnings.append
        )
        self._config = SloConfig(
            sections=MappingProxyType(sections),
            errors=MappingProxyType(errors),
            warnings=tuple(warnings),
            extensions=extensions,
        )
        return self._config


def _parsed(key: str, text: str, known: Section | None) -> Section:
    return known if known and known.text == text else parse_section(key, text)
