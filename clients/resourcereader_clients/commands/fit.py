"""The `fit` command."""

from collections.abc import Iterator

import click
from rich.console import RenderableType

from resourcereader.advice.fit import Fit, PoolFit
from resourcereader.advice.manifest import MAX_MANIFEST_MIB, demand_of_json, workload_json
from resourcereader.documents.files import STDIN, naming_file, read_text
from resourcereader.model.offers import pool_label
from resourcereader.model.text import printable
from resourcereader_clients.commands.options import cluster_id_option, output_option
from resourcereader_clients.commands.source import Source, source_options
from resourcereader_clients.commands.views.output import (
    by_resource,
    new_table,
    print_data,
    print_rich,
    quantity_texts,
    readable,
)


@click.command()
@click.argument("pod_file")
@source_options
@cluster_id_option
@click.option("--workload", metavar="[KIND/]NAME", help="Which one, if the file holds several.")
@click.option("--as-written", is_flag=True, help="For a peer: not as Liqo and the webhook would change it.")
@output_option
def fit(
    pod_file: str, cluster_id: str, workload: str | None, as_written: bool, output: str, source: Source
) -> None:
    """Count the replicas of a pod that would run within a peer's offer.

    POD_FILE holds a Pod, or a workload with a pod template; - is standard input.
    """
    if pod_file == STDIN and STDIN in (source.chain.snapshot, source.chain.policy):
        raise click.UsageError("only one file can come from standard input")
    with naming_file(pod_file):
        manifest = workload_json(read_text(pod_file, max_mib=MAX_MANIFEST_MIB), name=workload)
    demand = demand_of_json(manifest, through_liqo=bool(cluster_id) and not as_written)
    answer = source.ask(
        lambda client: client.fit(manifest, cluster_id, as_written=as_written),
        lambda chain: chain.advisor.fit(demand, cluster_id),
    )
    if output == "table":
        print_rich(*_parts(answer))
    else:
        print_data(_data(answer), output)


def _data(answer: Fit) -> dict[str, object]:
    pools = [
        {
            "name": pool.name,
            "prefix": pool.prefix,
            "replicas": pool.replicas,
            "upperBound": pool.upper_bound,
            "limitedBy": list(pool.limited_by),
            "withinOffer": pool.within_offer,
            "room": {"replicas": pool.room.replicas, "limits": dict(sorted(pool.room.limits.items()))}
            if pool.room
            else None,
        }
        for pool in answer.pools
    ]
    return {
        "replicas": answer.replicas,
        "upperBound": answer.upper_bound,
        "request": quantity_texts(answer.request),
        "notEvaluated": list(answer.not_evaluated),
        "dropped": list(answer.dropped),
        "pools": pools,
        "unknown": list(answer.unknown),
    }


def _parts(answer: Fit) -> Iterator[RenderableType]:
    count = "1 replica fits" if answer.replicas == 1 else f"{answer.replicas} replicas fit"
    request = ", ".join(
        f"{printable(name)} {readable(name, amount)}" for name, amount in by_resource(answer.request)
    )
    yield f"{'At most ' if answer.upper_bound else ''}{count}. Each asks for: {request}."
    table = new_table("POOL", "REPLICAS", "OFFER ALLOWS", "NODES ALLOW", figures=3)
    table.add_column("LIMITED BY", overflow="fold")
    for pool in answer.pools:
        replicas = f"{'<= ' if pool.upper_bound and pool.replicas else ''}{pool.replicas}"
        on_nodes = str(pool.room.replicas) if pool.room else "unknown"
        label = printable(pool_label(pool.name, pool.prefix))
        table.add_row(label, replicas, str(pool.within_offer), on_nodes, printable(_limits(pool)))
    yield from ("", table)
    if answer.not_evaluated:
        yield from (
            "",
            f"Not evaluated, so this is an upper bound: {printable(', '.join(answer.not_evaluated))}.",
        )
    if answer.dropped:
        yield from (
            "",
            f"Not heeded, since Liqo does not deliver it: {printable(', '.join(answer.dropped))}.",
        )
    for unknown in answer.unknown:
        yield f"Left out: {printable(unknown)}"


def _limits(pool: PoolFit) -> str:
    counts = (
        {f"nodes: {limit}": f" ({nodes})" for limit, nodes in pool.room.limits.items()} if pool.room else {}
    )
    return ", ".join(limit + counts.get(limit, "") for limit in pool.limited_by)
