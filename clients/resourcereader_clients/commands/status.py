"""The `status` command."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import click
from rich.console import Group
from rich.live import Live

from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.text import printable
from resourcereader_clients.commands.options import (
    direct_options,
    instead_options,
    output_option,
    viewpoint_options,
)
from resourcereader_clients.commands.source import run_once
from resourcereader_clients.commands.views.output import plain_console, print_data, print_rich
from resourcereader_clients.commands.views.status import MOST_NODES, status_data, status_parts
from resourcereader_clients.installation.observer import Observer, Picture, Viewpoint, first_look


@click.command()
@viewpoint_options(instead_options, direct_options)
@click.option("-w", "--watch", is_flag=True, help="Keep it current, until interrupted.")
@click.option(
    "--all-nodes", is_flag=True, help=f"List every node in the table, and not {MOST_NODES} at most."
)
@output_option
def status(viewpoint: Viewpoint, watch: bool, all_nodes: bool, output: str) -> None:
    """Show the pools, what each peer holds, and each node's loan."""

    def show(picture: Picture) -> None:
        if output == "table":
            heading = [time.strftime("%H:%M:%S")] * watch
            print_rich(*heading, *status_parts(picture, all_nodes=all_nodes), *[""] * watch)
        else:
            print_data(status_data(picture), output, in_stream=watch)

    async def run() -> None:
        async with first_look(viewpoint, list_only=not watch) as (observer, picture):
            if not watch:
                show(picture)
            elif output == "table" and sys.stdout.isatty():
                await _keep_on_screen(observer, picture, all_nodes=all_nodes)
            else:
                await _follow(observer, picture, show, lambda why: click.echo(why, err=True))

    if watch:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(*[KeyboardInterrupt] * watch):
        run_once(run())


async def _keep_on_screen(observer: Observer, picture: Picture, *, all_nodes: bool) -> None:
    shown = Group()
    with Live(console=plain_console(), auto_refresh=False, screen=True) as live:

        def show(latest: Picture) -> None:
            nonlocal shown
            shown = Group(*status_parts(latest, all_nodes=all_nodes))
            live.update(
                Group(f"Last change at {time.strftime('%H:%M:%S')}. Ctrl-C ends.", shown), refresh=True
            )

        await _follow(observer, picture, show, lambda why: live.update(Group(why, shown), refresh=True))


async def _follow(
    observer: Observer, picture: Picture, show: Callable[[Picture], None], complain: Callable[[str], None]
) -> None:
    last: object = None
    while True:
        if (data := status_data(picture)) != last:
            show(picture)
        last, failure = data, ""
        while True:
            await observer.rest()
            try:
                picture = await observer.look()
                break
            except ResourceReaderError as error:
                if str(error) != failure:
                    complain(printable(f"These figures are old, since {error}. Trying again."))
                last, failure = None, str(error)
