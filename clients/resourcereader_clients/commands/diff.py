"""The `diff` command."""

from collections.abc import Iterable

import click

from resourcereader.advice.difference import Excess, OfferChange, Standing, compared
from resourcereader.cli.options import FILE
from resourcereader.documents.files import STDIN
from resourcereader.model.errors import UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS
from resourcereader.model.text import printable
from resourcereader.policy.file import read_policy
from resourcereader.policy.model import Policy
from resourcereader_clients.commands.options import CLUSTER_ID, output_option
from resourcereader_clients.commands.source import Source, source_options
from resourcereader_clients.commands.views.offer import changes_table, excess_text
from resourcereader_clients.commands.views.output import print_data, print_rich
from resourcereader_clients.readers.assembly import Chain


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@source_options
@click.option("--cluster-id", type=CLUSTER_ID, help="Only this peer.")
@output_option
def diff(*, old: str, new: str, cluster_id: str | None, output: str, source: Source) -> None:
    """Show what a new policy would change for each peer. It applies nothing.

    OLD and NEW are policy files, the chart's values, or the policy's ConfigMap; - is standard input.
    """
    if source.is_remote or source.chain.policy:
        raise click.UsageError(
            "diff works both offers out itself; give it --kubeconfig or --snapshot, and no --policy"
        )
    if [old, new, source.chain.snapshot].count(STDIN) > 1:
        raise click.UsageError("only one file can come from standard input")
    policies = read_policy(old), read_policy(new)
    listed = [peer.id for policy in policies for peer in policy.peers]

    async def compare(chain: Chain) -> tuple[list[OfferChange], list[Excess]]:
        peers = (
            [cluster_id]
            if cluster_id is not None
            else dict.fromkeys([*listed, *sorted(chain.holders), ALL_CLUSTERS])
        )
        before, after = [await _standings(source, chain, policy, peers) for policy in policies]
        return compared(before, after)

    # One pool of all nodes, at first, shows every peer that has pods.
    start = Policy() if any(policy.node_pools for policy in policies) else policies[0]
    moved, over = source.work_out(compare, start)
    warnings = list(map(excess_text, over))
    if output == "table":
        print_rich(changes_table(moved) if moved else "No offer changes.")
    else:
        print_data({"changes": list(map(_data, moved)), "warnings": warnings}, output)
    if source.chain.at is None and any(map(_has_schedules, policies)):
        click.echo("Schedules were read for the present. Give --at to compare at another time.", err=True)
    for warning in warnings:
        click.echo(printable(f"Warning: {warning}"), err=True)


async def _standings(
    source: Source, chain: Chain, policy: Policy, peers: Iterable[str]
) -> dict[str, Standing]:
    chain.apply(policy)
    await chain.until_read(source.timeout)
    standings = {}
    for peer in peers:
        offer = await chain.pools.read(peer)
        if offer.gaps:
            raise UnavailableError(f"cannot compare without the pool {offer.gaps[0]}")
        standings[peer] = Standing.of(offer.pools, chain.reader.sharing, peer)
    return standings


def _has_schedules(policy: Policy) -> bool:
    return any(
        (
            policy.schedules,
            *(pool.schedules for pool in policy.pools),
            *(peer.schedules for peer in policy.peers),
        )
    )


def _data(change: OfferChange) -> dict[str, str]:
    peer, (name, prefix), resource, old, new = change
    return {"peer": peer, "pool": name or prefix, "resource": resource, "old": str(old), "new": str(new)}
