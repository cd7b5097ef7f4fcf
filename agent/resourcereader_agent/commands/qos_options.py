"""The agent's flags for its strategies, with those that extensions add."""

import logging
from collections.abc import Callable, Collection
from dataclasses import fields
from functools import cached_property, wraps
from typing import Any

import click

from resourcereader.cli.options import SECONDS, Command, together
from resourcereader.documents.typed.complaints import suggestion
from resourcereader.documents.typed.values import as_boolean
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader_agent.config.flags import GATES, QosOptions
from resourcereader_agent.plugins.extensions import QosPlugins, installed_qos_plugins

log = logging.getLogger(__name__)

_TIMES = {
    "reconcile-interval-seconds": "Between rounds of the strategies that have no interval of their own.",
    "cpu-suppress-interval-seconds": "Between rounds of CPU suppression.",
    "cpu-evict-interval-seconds": "Between rounds of CPU eviction.",
    "memory-evict-interval-seconds": "Between rounds of memory eviction.",
    "cpu-evict-cool-time-seconds": "After an eviction for CPU, and at start.",
    "memory-evict-cool-time-seconds": "After an eviction for memory.",
    "resource-force-update-seconds": "The longest that another's write to a held file stands.",
}
_SHORTEST_SECONDS = 0.05


def qos_options(command: Command) -> Command:
    """The command gets the installed `qos_plugins`, and these flags with theirs as `qos`."""

    @wraps(command)
    def with_options(**values: Any) -> Any:
        plugins: QosPlugins = click.get_current_context().obj
        options = options_among(values, plugins)
        return command(**values, qos=options, qos_plugins=plugins)

    defaults = QosOptions()
    times = (
        click.option(
            f"--{name}", type=SECONDS, default=getattr(defaults, name.replace("-", "_")), help=meaning
        )
        for name, meaning in _TIMES.items()
    )
    switches: dict[str, Any] = {"metavar": "NAME=BOOL,...", "multiple": True}
    return together(
        *times,
        click.option(
            "--only-evict-by-api",
            type=bool,
            is_flag=False,
            flag_value=True,
            default=True,
            help="With =false, an eviction that the API accepts gets no grace period.",
        ),
        click.option("--feature-gates", **switches, help="Koordinator's, such as BEMemoryEvict=false."),
        click.option("--qos-extension-plugins", **switches, help="Extensions to switch on or off."),
    )(with_options)


def options_among(values: dict[str, Any], plugins: QosPlugins) -> QosOptions:
    """It takes them out of `values`."""
    own = {field.name: values.pop(field.name) for field in fields(QosOptions) if field.name in values}
    flags = (flag.name or "" for each in plugins.extensions.values() for flag in each.flags)
    added = {name: values.pop(name) for name in flags if name in values}
    return QosOptions(**_checked(own, plugins), plugin_flags=added)


class ExtensibleCommand(click.Command):
    """Has the installed extensions' flags too."""

    @cached_property
    def plugins(self) -> QosPlugins:
        plugins = installed_qos_plugins()
        taken = {name for param in self.params for name in (param.name, *param.opts)}
        for name, extension in list(plugins.extensions.items()):
            wanted = {each for flag in extension.flags for each in (flag.name, *flag.opts)}
            if wanted & taken:
                log.error("the extension %s has a flag that is taken; going on without it", name)
                plugins.extensions.unregister(name)
            else:
                taken |= wanted
        return plugins

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        ctx.obj = self.plugins
        added = [flag for extension in self.plugins.extensions.values() for flag in extension.flags]
        return [*super().get_params(ctx), *added]


def _checked(own: dict[str, Any], plugins: QosPlugins) -> dict[str, Any]:
    for name, seconds in own.items():
        if name.endswith("interval_seconds") and 0 < seconds < _SHORTEST_SECONDS:
            raise click.UsageError(f"--{name.replace('_', '-')} must be 0, or at least {_SHORTEST_SECONDS}")
    for name, names in (("feature_gates", GATES), ("qos_extension_plugins", plugins.extensions)):
        try:
            own[name] = dict(map(_switch(names), filter(None, ",".join(own.get(name, ())).split(","))))
        except InputError as error:
            raise click.UsageError(f"--{name.replace('_', '-')}: {error}") from None
    return own


def _switch(names: Collection[str]) -> Callable[[str], tuple[str, bool]]:
    def parse(text: str) -> tuple[str, bool]:
        name, equals, value = (part.strip() for part in text.partition("="))
        if name not in names:
            raise InputError(f"{quoted(name)} is unknown{suggestion(name, names) if names else ''}")
        return name, as_boolean(value) if equals else True

    return parse
