"""Command-line options that more than one package uses."""

import math
import re
from collections.abc import Callable
from datetime import datetime
from functools import reduce, wraps
from inspect import signature
from typing import Any

import click

from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls

Command = Callable[..., Any]
Options = Callable[[Command], Command]


class Parsed(click.ParamType[object]):
    """An option's type, from a function that raises `InputError`."""

    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: object, param: click.Parameter | None, ctx: click.Context | None) -> object:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except InputError as error:
            self.fail(str(error), param, ctx)


def _parse_seconds(text: str) -> float:
    try:
        seconds = parse_duration(text) if re.search("[mh]", text) else float(text.removesuffix("s"))
    except (ValueError, InputError):
        seconds = math.nan
    if not 0 <= seconds <= 10**8:
        raise InputError(f"{quoted(text)} is not a number of seconds")
    return seconds


_UNIT_SECONDS = {"w": 604_800, "d": 86_400, "h": 3600, "m": 60, "s": 1}


def parse_duration(text: str) -> float:
    """As Go and Prometheus write one. A bare number other than 0 could be seconds or hours."""
    part = r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([wdhms])"
    if not re.fullmatch(rf"0|({part})+", written := text.strip().lower()):
        raise InputError(f"{quoted(text)} is not a duration; write it like 30m, 6h or 7d")
    return sum(float(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(part, written))


def _parse_time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.strip().upper())
        if moment.tzinfo and 1970 < moment.year < 9999:
            return moment.timestamp()
    except ValueError:
        pass
    raise InputError(
        f"{quoted(text)} is not a time with its zone, like 2026-03-02T09:00:00+01:00 or 2026-03-02T08:00Z"
    )


def _not_empty(text: str) -> str:
    """An unset shell variable must not mean the default cluster, or no policy."""
    if not text:
        raise InputError("is empty")
    return text


def _object_name(text: str) -> str:
    """It goes into URLs and selectors."""
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", text):
        raise InputError(f"{quoted(text)} is not a Kubernetes name")
    return text


def parse_pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise InputError(f"{quoted(text)} is not KEY=VALUE")
    return key, value


OBJECT_NAME = Parsed("name", _object_name)
FILE = Parsed("file", _not_empty)
NAME = Parsed("name", _not_empty)
ADDRESS = Parsed("host:port", Address.parse)
TIME = Parsed("time", _parse_time)
SECONDS = Parsed("seconds", _parse_seconds)


def together(*options: Options) -> Options:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


def bundled(argument: str, make: Callable[..., object], *options: Options) -> Options:
    """The command gets one argument, which `make` builds from the options that it has parameters for."""

    def apply(command: Command) -> Command:
        @wraps(command)
        def with_bundle(**values: Any) -> Any:
            parts = {name: values.pop(name) for name in signature(make).parameters if name in values}
            return command(**values, **{argument: make(**parts)})

        return together(*options)(with_bundle)

    return apply


kubeconfig_options = bundled(
    "cluster",
    ClusterLocation,
    click.option("--kubeconfig", type=FILE, help="The cluster to read."),
    click.option("--context", type=NAME, help="A context of the kubeconfig other than its current one."),
)


def tls_options(prefix: str, other_end: str) -> Options:
    """The flags for dialling with TLS. The command gets them as one `Tls` or None, named after `prefix`."""
    argument = prefix.replace("-", "_")

    def apply(command: Command) -> Command:
        @wraps(command)
        def with_tls(**values: Any) -> Any:
            parts = {part: values.pop(f"{argument}_{part}") for part in ("ca", "cert", "key", "server_name")}
            if bool(parts["cert"]) != bool(parts["key"]):
                raise click.UsageError(f"--{prefix}-cert and --{prefix}-key go together")
            wanted = values.pop(argument) or any(parts.values())
            return command(**values, **{argument: Tls(**parts) if wanted else None})

        return together(
            click.option(
                f"--{prefix}", is_flag=True, help=f"Use TLS to {other_end}. The next four imply it."
            ),
            click.option(
                f"--{prefix}-ca", type=FILE, help="The authority to trust, in place of public ones."
            ),
            click.option(f"--{prefix}-cert", type=FILE, help="A client certificate."),
            click.option(f"--{prefix}-key", type=FILE, help="Its key."),
            click.option(f"--{prefix}-server-name", type=NAME, help="The name to expect, if not the host."),
        )(with_tls)

    return apply
