"""The `console` command."""

import logging
import tempfile
from pathlib import Path

import click

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.cli.options import ADDRESS, NAME
from resourcereader.cli.process_options import log_options
from resourcereader.net.address import Address
from resourcereader.runtime.http import serving_http
from resourcereader.runtime.manager import Manager, ProcessOptions, run_process
from resourcereader_clients.commands.options import instead_options, viewpoint_options
from resourcereader_clients.installation.observer import Picture, Viewpoint, observing, own_accounts
from resourcereader_server.console.app import console_app
from resourcereader_server.console.board import Board
from resourcereader_server.console.demo import ExampleCluster
from resourcereader_server.console.guard import is_loopback

log = logging.getLogger(__name__)


@click.command()
@viewpoint_options(instead_options)
@click.option("--demo", is_flag=True, help="Show an example cluster that moves. Needs no Kubernetes.")
@click.option("--listen", type=ADDRESS, default="127.0.0.1:8600", help="Serve the page here.")
@click.option(
    "--allow-host", "hosts", type=NAME, multiple=True, help="Another name that browsers may use. Repeatable."
)
@log_options
def console(
    viewpoint: Viewpoint, demo: bool, listen: Address, hosts: tuple[str, ...], process: ProcessOptions
) -> None:
    """Serve a read-only web page of the pools, the peers and the nodes.

    It has no login, and shows what your kubeconfig may see.
    """
    if demo and (viewpoint.cluster.is_named or viewpoint.policy or viewpoint.snapshot or viewpoint.namespace):
        raise click.UsageError("--demo brings its own cluster and policy")

    async def start(manager: Manager) -> None:
        board = await (_example_board(manager) if demo else _board(viewpoint, manager))
        title = "Example cluster" if demo else viewpoint.snapshot or await _name_of_cluster(board)
        app = console_app(board, title=title, allowed_hosts=(*hosts, listen.host))
        await manager.start(board.run())
        address = await manager.enter_async_context(serving_http(app, listen, flag="--listen"))
        if not is_loopback(listen.host):
            log.warning(
                "the console has no login, so whoever can reach %s sees all nodes, pods and peers", address
            )
        click.echo(f"The console is at http://{address}/")

    run_process(process, start)


async def _board(viewpoint: Viewpoint, manager: Manager, example: ExampleCluster | None = None) -> Board:
    if not logging.getLogger().isEnabledFor(logging.DEBUG):
        # A line for each of its many caches would bury the address.
        logging.getLogger("resourcereader.kube.cache").setLevel(logging.WARNING)
    observer = await manager.enter_async_context(observing(viewpoint, list_only=False))
    chain = await manager.enter_async_context(own_accounts(observer, list_only=False))
    if isinstance(chain.feed, ClusterFeed):
        # A policy that is tried out may need them.
        chain.feed.watch_unbound_pods()

    async def look() -> Picture:
        picture = await observer.look()
        return example.with_evictions(picture) if example else picture

    return Board(observer, chain, look)


async def _example_board(manager: Manager) -> Board:
    logging.getLogger("resourcereader.documents.watched_file").setLevel(logging.WARNING)
    example = ExampleCluster(Path(manager.enter_context(tempfile.TemporaryDirectory())))
    viewpoint = Viewpoint(snapshot=str(example.snapshot), policy=str(example.policy))
    board = await _board(viewpoint, manager, example)
    await board.chain.until_read(viewpoint.timeout)
    await manager.start(example.run(board.chain.monitor))
    return board


async def _name_of_cluster(board: Board) -> str:
    installation = board.observer.installation
    return await installation.api.context() if installation else ""
