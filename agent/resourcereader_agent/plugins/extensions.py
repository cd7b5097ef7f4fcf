"""Other people's strategies and grey-control plugins."""

from collections.abc import Sequence
from dataclasses import dataclass

import click

from resourcereader.runtime.plugins import Registry, load_plugins
from resourcereader_agent.qos.context import Factory
from resourcereader_agent.qos.grey_control import GreyControl

ENTRY_POINTS = "resourcereader.qos_plugins"


@dataclass(frozen=True, kw_only=True)
class Extension:
    factory: Factory
    on_by_default: bool = False
    flags: Sequence[click.Option] = ()
    """Added to the agent's. Their values arrive in `QosOptions.plugin_flags`."""


class QosPlugins:
    """An entry point is a function that takes this. An extension's name is also its gate."""

    def __init__(self) -> None:
        self.extensions = Registry[Extension]("QoS extension")
        self.grey_controls = Registry[GreyControl]("grey-control plugin")


def installed_qos_plugins() -> QosPlugins:
    plugins = QosPlugins()
    load_plugins(ENTRY_POINTS, plugins)
    return plugins
