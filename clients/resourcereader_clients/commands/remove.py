"""The `remove` command."""

import click

from resourcereader.model.text import printable
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader_clients.commands.options import CLUSTER_ID, server_option, timeout_option
from resourcereader_clients.rpc.client import Client


@click.command()
@server_option
@click.option("--cluster-id", type=CLUSTER_ID, required=True, help="The peer to forget.")
@timeout_option
def remove(server: Address, cluster_id: str, timeout: float, tls: Tls | None) -> None:
    """Make a server forget a peer.

    The peer's pods are not touched, and count for as long as they exist.
    """
    if not cluster_id:
        raise click.UsageError("--cluster-id is empty")
    with Client(str(server), timeout=timeout, tls=tls) as client:
        client.remove_cluster(cluster_id)
    click.echo(f"{server} has forgotten {printable(cluster_id)}")
