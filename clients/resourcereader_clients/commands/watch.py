"""The `watch` command."""

import signal
import time
from contextlib import suppress

import click

from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader_clients.commands.options import cluster_id_option, output_option, server_option
from resourcereader_clients.commands.views.offer import offer_data, offer_table
from resourcereader_clients.commands.views.output import print_data, print_rich
from resourcereader_clients.rpc.client import Client


@click.command()
@server_option
@cluster_id_option
@output_option
def watch(server: Address, cluster_id: str, output: str, tls: Tls | None) -> None:
    """Print a peer's offer, and again whenever it changes.

    Runs until interrupted, through restarts of the server. JSON is one line an offer.
    """
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    previous = None
    with suppress(KeyboardInterrupt), Client(str(server), tls=tls) as client:
        for offer in client.watch(cluster_id):
            if output == "table":
                print_rich(time.strftime("%H:%M:%S"), offer_table(offer, previous), "")
            else:
                print_data(offer_data(offer), output, in_stream=True)
            previous = offer
