"""The `explain` command."""

import sys

import click

from resourcereader.advice.explanation import Explanation
from resourcereader.cli.options import NAME
from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.source import Source, source_options
from resourcereader_clients.commands.views.explanation import explanation_data, explanation_parts
from resourcereader_clients.commands.views.grants import Grants, grants_data, grants_parts, read_grants
from resourcereader_clients.commands.views.output import print_data, print_rich
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.async_client import AsyncClient


@click.command()
@source_options
@cluster_id_option
@click.option("--nodes", is_flag=True, help="List each pool's nodes too.")
@click.option("--class-name", type=NAME, help="List this class's ResourceSlices too, and what they leave.")
@output_option
def explain(cluster_id: str, nodes: bool, class_name: str | None, output: str, source: Source) -> None:
    """Show the way from allocatable to a peer's offer."""
    cluster = source.chain.cluster
    if class_name and (source.is_remote or source.chain.snapshot):
        raise click.UsageError("--class-name needs a kubeconfig, since the grants are in the cluster")

    async def remotely(client: AsyncClient) -> tuple[Explanation, Grants | None]:
        return await client.explain(cluster_id, nodes=nodes), None

    async def locally(chain: Chain) -> tuple[Explanation, Grants | None]:
        grants = await read_grants(chain, cluster, class_name, cluster_id) if class_name else None
        return await chain.advisor.explain(cluster_id, nodes=nodes), grants

    explanation, grants = source.ask(remotely, locally)
    if output == "table":
        print_rich(
            *explanation_parts(explanation, bars=sys.stdout.isatty()),
            *(grants_parts(grants) if grants else ()),
        )
    else:
        print_data(
            explanation_data(explanation) | ({"grants": grants_data(grants)} if grants else {}), output
        )
