from typing import Any

import click

from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.source import Source, source_options, warn_of_unknown
from resourcereader_clients.commands.views.offer import offer_data, offer_table
from resourcereader_clients.commands.views.output import print_data, print_rich


@click.command()
@source_options
@cluster_id_option
@output_option
def read(cluster_id: str, output: str, **source: Any) -> None:
    """Print what a peer is offered now."""
    offer = Source(**source).ask(
        lambda client: client.read(cluster_id), lambda chain: chain.reader.read(cluster_id)
    )
    warn_of_unknown(offer.gaps)
    if output == "table":
        print_rich(offer_table(offer))
    else:
        print_data(offer_data(offer), output)
