"""The templates, and the filters that they use."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from rich.console import RenderableType
from rich.table import Table

from resourcereader.advice.survey import NodeRow
from resourcereader.model.offers import pool_label
from resourcereader.model.resources import CPU, MEMORY
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.history import local_time
from resourcereader_clients.commands.views.offer import peer_label
from resourcereader_clients.commands.views.output import readable, readable_units
from resourcereader_clients.commands.views.status import brief
from resourcereader_server.console import charts, node_map


class Grid(NamedTuple):
    headings: list[str]
    is_figure: list[bool]
    rows: list[tuple[str, ...]]


def blocks(parts: Iterable[RenderableType]) -> list[Grid | str]:
    """What a command would print, so that the page and the terminal use the same words."""
    return [_grid(each) if isinstance(each, Table) else str(each) for each in parts if each != ""]


def _grid(table: Table) -> Grid:
    columns = table.columns
    return Grid(
        [str(each.header).capitalize() for each in columns],
        [each.justify == "right" for each in columns],
        list(zip(*(map(str, each.cells) for each in columns), strict=True)),
    )


def _spans(resource: str, whole: int, *parts: tuple[str, str, int]) -> list[charts.Span]:
    return charts.stacked(
        whole, [(label, readable_units(resource, max(0, n)), kind, n) for label, kind, n in parts]
    )


def _requests_bar(of: NodeRow, resource: str) -> list[charts.Span]:
    whole, owners, firm = (each.get(resource, 0) for each in (of.allocatable, of.owners, of.firm))
    return _spans(
        resource,
        whole,
        ("Requested by owners", "owners", owners),
        ("Requested by peers", "peers", firm),
        ("Not requested", "free", whole - owners - firm),
    )


def _loan_bar(of: NodeRow, resource: str) -> list[charts.Span]:
    whole, loan, borrowed = (each.get(resource, 0) for each in (of.allocatable, of.loan, of.borrowed))
    return _spans(
        resource, whole, ("Borrowed", "offer", borrowed), ("Lent and idle", "idle", loan - borrowed)
    )


def _link(path: str, **query: object) -> str:
    return f"{path}?{urlencode({key: value for key, value in query.items() if value})}".rstrip("?")


def _as_text(value: object) -> object:
    """Markup that a macro made is left alone. In all else, what cannot be printed is spelt out."""
    return printable(value) if type(value) is str else value


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=_as_text,
)
_ENVIRONMENT.filters |= {
    "brief": brief,
    "count": "{:,}".format,
    "peer": peer_label,
    "time": local_time,
    "stamp": lambda text: local_time(datetime.fromisoformat(text).timestamp()),
}
_ENVIRONMENT.globals |= {
    "MAIN": {CPU: "CPU", MEMORY: "Memory"},
    "kind_of": node_map.kind_of,
    "link": _link,
    "loan_bar": _loan_bar,
    "pool_label": pool_label,
    "readable": readable,
    "requests_bar": _requests_bar,
    "units": readable_units,
    "waterfall": charts.waterfall,
}


def render(template: str, values: Mapping[str, Any]) -> str:
    return _ENVIRONMENT.get_template(template).render(values)
