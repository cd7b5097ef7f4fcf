"""A history as data and as a table."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from rich.console import RenderableType
from rich.table import Table

from resourcereader.advice.history import History, RecordedChange
from resourcereader.model.offers import pool_label
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.offer import change_text
from resourcereader_clients.commands.views.output import new_table, readable


def rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def local_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().strftime("%Y-%m-%d %H:%M:%S %Z")


def history_data(history: History) -> dict[str, object]:
    changes = [
        {
            "time": rfc3339(each.time),
            "pool": each.pool,
            "resource": each.resource,
            "old": str(each.old),
            "new": str(each.new),
            "cause": each.cause,
        }
        for each in history.changes
    ]
    rest = {"began": rfc3339(history.began), "earlier": history.earlier, "forgotten": history.forgotten}
    return {"changes": changes, **rest}


def history_table(changes: Sequence[RecordedChange]) -> Table:
    table = new_table("TIME", "POOL", "RESOURCE", "OLD", "NEW", "CHANGE", figures=3)
    table.add_column("CAUSE", overflow="fold")
    for each in changes:
        name, old, new = each.resource, each.old, each.new
        figures = (readable(name, old), readable(name, new), change_text(name, old, new))
        names = map(printable, (pool_label(each.pool, ""), name))
        table.add_row(local_time(each.time), *names, *figures, printable(each.cause))
    return table


def history_parts(history: History) -> Iterator[RenderableType]:
    yield history_table(history.changes) if history.changes else "No change is recorded."
    yield from ("", f"The record began at {local_time(history.began)}, when the server started.")
    if history.earlier:
        yield f"{history.earlier:,} earlier changes are not shown; give --limit or --until."
    if history.forgotten:
        yield f"To make room, it has forgotten {history.forgotten:,} small changes."
