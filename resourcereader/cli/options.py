"""Command-line options that more than one package uses."""

import math
import re
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import click

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.share import parse_share

F = TypeVar("F", bound=Callable[..., Any])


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
        seconds = float(text.removesuffix("s"))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 10**8:
        raise InputError(f"{quoted(text)} is not a number of seconds")
    return seconds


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
SECONDS = Parsed("seconds", _parse_seconds)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def apply(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return apply


def kubeconfig_options(command: F) -> F:
    return together(
        click.option("--kubeconfig", type=FILE, help="The cluster to read."),
        click.option("--context", type=NAME, help="A context of the kubeconfig other than its current one."),
    )(command)


def cluster_options(command: F) -> F:
    return together(
        kubeconfig_options,
        click.option("--snapshot", type=FILE, help="kubectl's output in place of a cluster; - is stdin."),
        policy_options,
    )(command)


def policy_options(command: F) -> F:
    return together(
        click.option("--policy", type=FILE, help="Pools, shares and peers."),
        click.option(
            "--share",
            type=Parsed("percent", parse_share),
            help="How much to offer, in place of the policy's top-level share.  [default: 100]",
        ),
    )(command)


def daemon_options(command: F) -> F:
    levels = click.Choice(["debug", "info", "warning", "error"])
    return together(
        click.option("--http-listen", type=ADDRESS, help="Serve /healthz, /readyz and /metrics here."),
        click.option("--log-format", type=click.Choice(["text", "json"]), default="text"),
        click.option("--log-level", type=levels, default="info"),
    )(command)


def tls_options(prefix: str, other_end: str) -> Callable[[F], F]:
    """The flags for dialling with TLS. The command gets them as one `Tls` or None, named after `prefix`."""
    argument = prefix.replace("-", "_")

    def apply(command: F) -> F:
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
        )(cast(F, with_tls))

    return apply
