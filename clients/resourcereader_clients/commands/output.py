"""Results on standard output: tables for people, JSON and YAML for scripts."""

import json
import sys
from collections.abc import Mapping
from fractions import Fraction

import click
import yaml
from rich.console import Console, RenderableType
from rich.table import Table

from resourcereader.quantity import Quantity
from resourcereader.resources import BATCH_CPU, CPU, MEMORY, PODS, is_bytes

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_LEADING_RESOURCES = (CPU, MEMORY, PODS)
_PIPE_WIDTH = 10_000


def print_data(data: Mapping[str, object], output: str, *, in_stream: bool = False) -> None:
    """In a stream, each result is one line of JSON or one YAML document."""
    if output == "json":
        click.echo(json.dumps(data, indent=None if in_stream else 2))
    else:
        click.echo(yaml.safe_dump(data, sort_keys=False, explicit_start=in_stream), nl=False)


def print_rich(*parts: RenderableType) -> None:
    """Text is never taken for markup, and nothing is wrapped or cut on its way into a pipe."""
    width = None if sys.stdout.isatty() else _PIPE_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        for part in parts:
            console.print(part)
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()), color=True)


def new_table(*headings: str, figures: int) -> Table:
    """The last `figures` columns are aligned to the right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="right" if index >= len(headings) - figures else "left", overflow="fold"
        )
    return table


def resource_order(resource: str) -> tuple[int, str]:
    leading = resource in _LEADING_RESOURCES
    return (_LEADING_RESOURCES.index(resource) if leading else len(_LEADING_RESOURCES), resource)


def readable(resource: str, quantity: Quantity) -> str:
    """Cut, never rounded up, so that a table does not promise more than there is."""
    value = quantity.value
    if resource in (CPU, BATCH_CPU):
        cores = value if resource == CPU else value / 1000
        return f"{_decimal(cores, 3)} {'core' if abs(cores) == 1 else 'cores'}"
    if not is_bytes(resource):
        return _decimal(value, 3)
    step = min(max(int(abs(value)).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
    return f"{_decimal(value / 1024**step, 2)} {_BYTE_UNITS[step]}"


def _decimal(value: Fraction, places: int) -> str:
    whole, part = divmod(int(abs(value) * 10**places), 10**places)
    return f"{'-' if value < 0 else ''}{whole}.{part:0{places}}".rstrip("0").rstrip(".")
