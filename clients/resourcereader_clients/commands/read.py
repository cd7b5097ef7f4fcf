"""The `read` command."""

import logging

import click

from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.source import Source, source_options
from resourcereader_clients.commands.views.offer import offer_data, offer_table
from resourcereader_clients.commands.views.output import print_data, print_rich


@click.command()
@source_options
@cluster_id_option
@output_option
def read(cluster_id: str, output: str, source: Source) -> None:
    """Print what a peer is offered now."""
    offer = source.ask(lambda client: client.read(cluster_id), lambda chain: chain.reader.read(cluster_id))
    for gap in offer.gaps:
        logging.getLogger(__name__).warning("left out: %s", gap)
    if output == "table":
        print_rich(offer_table(offer))
    else:
        print_data(offer_data(offer), output)
