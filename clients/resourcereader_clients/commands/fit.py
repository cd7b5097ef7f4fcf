"""The `fit` command."""

import click

from resourcereader.advice.manifest import (
    MAX_MANIFEST_MIB,
    demand_of_json,
    parts_of_json,
    whole_json,
    workload_json,
)
from resourcereader.documents.files import STDIN, naming_file, read_text
from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.source import Source, source_options
from resourcereader_clients.commands.views.fit import fit_data, fit_parts, whole_data, whole_parts
from resourcereader_clients.commands.views.output import print_data, print_rich


@click.command()
@click.argument("pod_file")
@source_options
@cluster_id_option
@click.option(
    "--workload",
    metavar="[KIND/]NAME",
    multiple=True,
    help="Which one, if the file holds several. Repeatable.",
)
@click.option("--template", metavar="NAME|PATH", help="Which pod template, if a workload has several.")
@click.option("--whole", is_flag=True, help="Say whether all replicas of all templates fit at once.")
@click.option("--as-written", is_flag=True, help="For a peer: not as Liqo and the webhook would change it.")
@output_option
def fit(
    *,
    pod_file: str,
    cluster_id: str,
    workload: tuple[str, ...],
    template: str | None,
    whole: bool,
    as_written: bool,
    output: str,
    source: Source,
) -> None:
    """Count the replicas of a pod that would run within a peer's offer.

    POD_FILE holds a Pod, or a workload of any kind with a pod template; - is standard input.
    """
    if pod_file == STDIN and STDIN in (source.chain.snapshot, source.chain.policy):
        raise click.UsageError("only one file can come from standard input")
    with naming_file(pod_file):
        text = read_text(pod_file, max_mib=MAX_MANIFEST_MIB)
        manifest = (whole_json if whole else workload_json)(text, name=workload, template=template)
    through_liqo = bool(cluster_id) and not as_written
    if whole:
        together = source.ask(
            lambda client: client.fit_whole(manifest, cluster_id, as_written=as_written),
            lambda chain: chain.advisor.fit_whole(
                parts_of_json(manifest, through_liqo=through_liqo), cluster_id
            ),
        )
        parts, data = whole_parts(together), whole_data(together)
    else:
        answer = source.ask(
            lambda client: client.fit(manifest, cluster_id, as_written=as_written),
            lambda chain: chain.advisor.fit(demand_of_json(manifest, through_liqo=through_liqo), cluster_id),
        )
        parts, data = fit_parts(answer), fit_data(answer)
    if output == "table":
        print_rich(*parts)
    else:
        print_data(data, output)
