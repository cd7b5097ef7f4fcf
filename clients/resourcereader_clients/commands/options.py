"""Options that several commands share."""

import click

from resourcereader.cli.options import (
    ADDRESS,
    FILE,
    SECONDS,
    TIME,
    Options,
    Parsed,
    bundled,
    kubeconfig_options,
    tls_options,
    together,
)
from resourcereader.model.offers import check_cluster_id
from resourcereader.policy.values import parse_share
from resourcereader_clients.readers.assembly import ChainSettings

CLUSTER_ID = Parsed("id", check_cluster_id)

server_option = together(
    click.option("--server", type=ADDRESS, required=True, help="A running server."),
    tls_options("tls", "the server"),
)
cluster_id_option = click.option(
    "--cluster-id",
    type=CLUSTER_ID,
    default="",
    help="The peer that asks. Without it, one that has no pods here.",
)
output_option = click.option("-o", "--output", type=click.Choice(["table", "json", "yaml"]), default="table")
timeout_option = click.option(
    "--timeout", type=SECONDS, default=5.0, help="How long to keep trying while a server cannot answer."
)
at_option = click.option(
    "--at", type=TIME, help="Read the policy's schedules for this time, and not for now."
)
snapshot_option = click.option(
    "--snapshot", type=FILE, help="kubectl's output in place of a cluster; - is stdin."
)


def chain_options(*more: Options) -> Options:
    """The cluster, the policy and any more of a `ChainSettings`."""
    return bundled(
        "chain",
        ChainSettings,
        kubeconfig_options,
        click.option("--policy", type=FILE, help="Pools, shares and peers."),
        click.option(
            "--share",
            type=Parsed("percent", parse_share),
            help="How much to offer, in place of the policy's top-level share.  [default: 100]",
        ),
        *more,
    )
