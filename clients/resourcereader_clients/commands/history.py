"""The `history` command."""

import re
import time
from datetime import datetime, timedelta

import click

from resourcereader.advice.history import MAX_CHANGES_A_REPLY, History
from resourcereader.cli.options import TIME, Parsed, parse_duration
from resourcereader_clients.commands.options import (
    cluster_id_option,
    direct_options,
    output_option,
    viewpoint_options,
)
from resourcereader_clients.commands.source import run_once
from resourcereader_clients.commands.views.history import history_data, history_parts
from resourcereader_clients.commands.views.output import print_data, print_rich
from resourcereader_clients.installation.observer import Viewpoint, observing

_ROWS_OF_A_TABLE = 100


def _moment(text: str) -> object:
    if clock := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)", text):
        now = datetime.now()
        today = now.replace(hour=int(clock[1]), minute=int(clock[2]), second=0, microsecond=0)
        return (today if today <= now else today - timedelta(days=1)).timestamp()
    return (
        TIME.convert(text, None, None) if "-" in text or ":" in text else time.time() - parse_duration(text)
    )


_MOMENT = Parsed("time|duration", _moment)


@click.command()
@cluster_id_option
@click.option("--since", type=_MOMENT, help="From this time, such as 03:00, or from so long ago, such as 6h.")
@click.option("--until", type=_MOMENT, help="Up to this time, or up to so long ago.")
@click.option(
    "--limit",
    type=click.IntRange(1, MAX_CHANGES_A_REPLY),
    help=f"Only the latest so many.  [default: {_ROWS_OF_A_TABLE} in a table, else {MAX_CHANGES_A_REPLY}]",
)
@viewpoint_options(direct_options)
@output_option
def history(
    *,
    cluster_id: str,
    since: float | None,
    until: float | None,
    limit: int | None,
    viewpoint: Viewpoint,
    output: str,
) -> None:
    """Show how a peer's offer has changed, and why.

    It asks the installed server that has run longest, or --server. A server's record begins at its start.
    """
    if since and until and since > until:
        raise click.UsageError("--since is later than --until")
    most = limit or (_ROWS_OF_A_TABLE if output == "table" else 0)

    async def ask() -> History:
        async with observing(viewpoint, list_only=True) as observer:
            return await observer.ask_server(
                lambda client: client.history(cluster_id, since=since or 0, until=until or 0, most=most)
            )

    answer = run_once(ask())
    if output == "table":
        print_rich(*history_parts(answer))
    else:
        print_data(history_data(answer), output)
