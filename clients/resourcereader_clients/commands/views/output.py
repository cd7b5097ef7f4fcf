"""Results on standard output: tables for people, JSON and YAML for scripts."""

import json
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeVar

import click
import yaml
from rich.console import Console, RenderableType
from rich.table import Table

from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import BATCH_CPU, CPU, MEMORY, PODS, is_bytes, quantity_of

V = TypeVar("V")

_BYTE_UNITS = ("B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")
_LEADING_RESOURCES = (CPU, MEMORY, PODS)
_PIPE_WIDTH = 10_000


def print_data(data: Mapping[str, object], output: str, *, in_stream: bool = False) -> None:
    """In a stream, each result is one line of JSON or one YAML document."""
    if output == "json":
        click.echo(json.dumps(data, indent=None if in_stream else 2))
    else:
        click.echo(yaml.safe_dump(data, sort_keys=False, explicit_start=in_stream), nl=False)


class Unwrapped(str):
    """A line that only the terminal may break."""


def plain_console() -> Console:
    """Text is never taken for markup, and nothing is wrapped or cut on its way into a pipe."""
    return Console(
        markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _PIPE_WIDTH
    )


def print_rich(*parts: RenderableType) -> None:
    console = plain_console()
    with console.capture() as captured:
        for part in parts:
            console.print(part, soft_wrap=isinstance(part, Unwrapped))
    click.echo("\n".join(line.rstrip() for line in captured.get().splitlines()), color=True)


def new_table(*headings: str, figures: int) -> Table:
    """The last `figures` columns are aligned to the right."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for index, heading in enumerate(headings):
        table.add_column(
            heading, justify="right" if index >= len(headings) - figures else "left", overflow="fold"
        )
    return table


def by_resource(values: Mapping[str, V]) -> list[tuple[str, V]]:
    """CPU, memory and pods first."""
    names = [
        *(name for name in _LEADING_RESOURCES if name in values),
        *sorted(values.keys() - _LEADING_RESOURCES),
    ]
    return [(name, values[name]) for name in names]


def quantity_texts(quantities: Mapping[str, Quantity]) -> dict[str, str]:
    return {name: str(quantity) for name, quantity in by_resource(quantities)}


@dataclass(frozen=True, slots=True)
class Unit:
    """A unit to show figures in, such as GiB."""

    name: str
    size: Fraction
    places: int

    @classmethod
    def fitting(cls, resource: str, value: Fraction) -> Self:
        if resource in (CPU, BATCH_CPU):
            return cls("cores", Fraction(1 if resource == CPU else 1000), 3)
        if not is_bytes(resource):
            return cls("", Fraction(1), 3)
        step = min(max(int(abs(value)).bit_length() - 1, 0) // 10, len(_BYTE_UNITS) - 1)
        return cls(_BYTE_UNITS[step], Fraction(1024**step), 2)

    def ticks(self, value: Fraction) -> int:
        """In steps of the last digit shown. Cut, so that a table never promises more than there is."""
        return int(value / self.size * 10**self.places)

    def show(self, ticks: int) -> str:
        whole, part = divmod(abs(ticks), 10**self.places)
        digits = f"{whole}.{part:0{self.places}}".rstrip("0").rstrip(".")
        name = "core" if (digits, self.name) == ("1", "cores") else self.name
        return f"{'-' if ticks < 0 else ''}{digits} {name}".rstrip()


def readable(resource: str, quantity: Quantity) -> str:
    unit = Unit.fitting(resource, quantity.value)
    return unit.show(unit.ticks(quantity.value))


def readable_units(resource: str, units: int) -> str:
    return readable(resource, quantity_of(resource, units))
