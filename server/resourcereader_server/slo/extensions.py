"""Other people's settings in `spec.extensions`."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from types import MappingProxyType
from typing import Any, Protocol

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.documents.merge import frozen, thawed
from resourcereader.model.errors import InputError, Warn
from resourcereader.runtime.plugins import Registry, load_plugins
from resourcereader_server.slo.nodes import SloNode

log = logging.getLogger(__name__)

ENTRY_POINTS = "resourcereader.slo_plugins"
MAX_VALUE_BYTES = 64 << 10


class MergePlugin(Protocol):
    """Turns a plugin's part of the ConfigMap into each node's value."""

    def merge(self, configs: dict[str, Any], data: Mapping[str, str], warn: Warn) -> Mapping[str, Any]:
        """From the configs so far and the ConfigMap's data, the next configs. It may change its copy."""

    def for_node(self, node: SloNode, configs: Mapping[str, Any]) -> tuple[str, object]:
        """A key of `spec.extensions.Object`, and its value as plain JSON data. None removes the key."""


@dataclass(frozen=True)
class ExtensionConfigs:
    by_key: Mapping[str, Any]
    merged_by: frozenset[str] = frozenset()
    """The plugins whose merge has succeeded at least once. Any other would only put defaults on nodes."""


NO_CONFIGS = ExtensionConfigs(MappingProxyType({}))


class SloExtensions:
    """An entry point is a function that takes this. Registering a name twice is an error."""

    def __init__(self) -> None:
        self.plugins = Registry[MergePlugin]("merge plugin")
        self.defaults = Registry[object]("default extension")


def installed_extensions() -> SloExtensions:
    extensions = SloExtensions()
    load_plugins(ENTRY_POINTS, extensions)
    return extensions


class ExtensionRunner:
    """Calls the plugins so that none can disturb another: each gets copies, and its failure stays its own."""

    def __init__(self, extensions: SloExtensions) -> None:
        self.failures: Counter[str] = Counter()
        self._extensions = extensions
        # Once for each version of the ConfigMap, and not for each node.
        self._warn = LogOnce(log, rewordings=False)

    def merge(self, before: ExtensionConfigs, data: Mapping[str, str], warn: Warn) -> ExtensionConfigs:
        self._warn.only(())
        defaults = {key: {"clusterStrategy": value} for key, value in self._extensions.defaults.items()}
        configs, merged_by = frozen({**defaults, **before.by_key}), set(before.merged_by)
        for name, plugin in self._extensions.plugins.items():
            warn_as_plugin = partial(_warn_as, name, warn)
            with self._contained(name, warn_as_plugin):
                configs = frozen(dict(plugin.merge(thawed(configs), frozen(data), warn_as_plugin)))
                merged_by.add(name)
        return ExtensionConfigs(configs, frozenset(merged_by))

    def for_node(
        self, node: SloNode, configs: ExtensionConfigs, existing: Mapping[str, Any]
    ) -> dict[str, Any]:
        values = dict(existing)
        for name, plugin in self._extensions.plugins.items():
            if name in configs.merged_by:
                with self._contained(name, partial(_warn_as, name, partial(self._warn, about=name))):
                    key, value = plugin.for_node(node, configs.by_key)
                    if not isinstance(key, str):
                        raise InputError(f"its key {key!r} is not text")
                    if value is None:
                        values.pop(key, None)
                    else:
                        values |= _as_json({key: value})
        return values

    @contextmanager
    def _contained(self, name: str, report: Warn) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:
            self.failures[name] += 1
            report(f"failed, so its last result stays: {type(error).__name__}: {error}")


def _warn_as(name: str, warn: Callable[[str], object], message: str) -> None:
    warn(f"plugin {name}: {message}")


def _as_json(entry: dict[str, object]) -> dict[str, Any]:
    """What the API server would refuse must fail here, or it would hold back the node's other fields."""
    text = json.dumps(thawed(entry), allow_nan=False, ensure_ascii=False).encode()
    if len(text) > MAX_VALUE_BYTES:
        raise InputError(f"its value is larger than the limit of {MAX_VALUE_BYTES >> 10} KiB")
    # A merge patch cannot store a null member.
    kept: dict[str, Any] = json.loads(
        text, object_hook=lambda members: {key: each for key, each in members.items() if each is not None}
    )
    return kept
