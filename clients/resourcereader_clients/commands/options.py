"""Options that several commands share."""

from functools import wraps
from typing import Any

import click

from resourcereader.cli.options import (
    ADDRESS,
    FILE,
    OBJECT_NAME,
    SECONDS,
    TIME,
    Command,
    Options,
    Parsed,
    bundled,
    kubeconfig_options,
    tls_options,
    together,
)
from resourcereader.model.offers import check_cluster_id
from resourcereader.policy.values import parse_share
from resourcereader_clients.installation.observer import Viewpoint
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
installed_option = click.option(
    "--installed", is_flag=True, help="Ask the chart's server, through the API server and under your rights."
)
namespace_option = click.option(
    "-n", "--namespace", type=OBJECT_NAME, help="Where the chart is installed.  [default: it is looked for]"
)
instead_options = together(
    click.option("--policy", type=FILE, help="A policy in place of the installed one. No server is asked."),
    snapshot_option,
)
direct_options = together(
    click.option("--server", type=ADDRESS, help="A server in place of the installed one."),
    tls_options("tls", "the server"),
)


def viewpoint_options(*more: Options) -> Options:
    def check(command: Command) -> Command:
        @wraps(command)
        def checked(viewpoint: Viewpoint, **values: Any) -> Any:
            if viewpoint.snapshot and (viewpoint.server or viewpoint.cluster.is_named):
                raise click.UsageError("--snapshot stands in for --kubeconfig and --server")
            if viewpoint.server and viewpoint.policy:
                raise click.UsageError("a server applies its own policy; drop --policy or --server")
            if viewpoint.tls and not viewpoint.server:
                raise click.UsageError("the --tls options go with --server")
            return command(viewpoint=viewpoint, **values)

        return checked

    options = (kubeconfig_options, namespace_option, *more, timeout_option)
    return together(bundled("viewpoint", Viewpoint, *options), check)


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
