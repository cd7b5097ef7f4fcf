import sys
from typing import Any

import click

from resourcereader_clients.commands.explain_view import explanation_data, explanation_parts
from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.output import print_data, print_rich
from resourcereader_clients.commands.source import Source, source_options


@click.command()
@source_options
@cluster_id_option
@click.option("--nodes", is_flag=True, help="List each pool's nodes too.")
@output_option
def explain(cluster_id: str, nodes: bool, output: str, **source: Any) -> None:
    """Show the way from allocatable to a peer's offer."""
    explanation = Source(**source).ask(
        lambda client: client.explain(cluster_id, nodes=nodes),
        lambda chain: chain.advisor.explain(cluster_id, nodes=nodes),
    )
    if output == "table":
        print_rich(*explanation_parts(explanation, bars=sys.stdout.isatty()))
    else:
        print_data(explanation_data(explanation), output)
