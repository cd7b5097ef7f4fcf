"""The `serve` command."""

from functools import partial

import click

from resourcereader.cli.options import ADDRESS, NAME, SECONDS, bundled, tls_options
from resourcereader.cli.process_options import process_options
from resourcereader.model.offers import DEFAULT_MAX_STALENESS
from resourcereader.runtime.manager import ProcessOptions, run_process
from resourcereader_clients.commands.options import chain_options, snapshot_option
from resourcereader_server.auth.token_review import DEFAULT_AGENT_ACCOUNT
from resourcereader_server.commands.listener_options import listener_options
from resourcereader_server.karmada.estimator import KARMADAS_NAMES
from resourcereader_server.rpc.server import ServerSettings, start_server
from resourcereader_server.rpc.service import DEFAULT_MAX_STREAMS

_server_options = bundled(
    "settings",
    ServerSettings,
    chain_options(
        snapshot_option,
        click.option("--upstream", type=ADDRESS, help="Pass on another reader's pools."),
        tls_options("upstream-tls", "--upstream"),
        click.option(
            "--max-staleness",
            type=SECONDS,
            default=DEFAULT_MAX_STALENESS,
            help="How long to serve the last state while the API server or an upstream is away.",
        ),
    ),
    listener_options,
    click.option(
        "--max-streams", type=click.IntRange(min=1), default=DEFAULT_MAX_STREAMS, help="Most subscribers."
    ),
    click.option(
        "--agent-account",
        "agent_accounts",
        metavar="[NAMESPACE/]NAME",
        multiple=True,
        default=[DEFAULT_AGENT_ACCOUNT],
        help="A service account whose tokens may publish. Repeatable.",
    ),
    click.option("--insecure-publish", is_flag=True, help="Take reports for any node without a token."),
    click.option(
        "--karmada-peer",
        type=NAME,
        metavar="ID",
        help="Also answer Karmada's estimator API, with this peer's offer.",
    ),
    click.option(
        "--karmada-client",
        "karmada_clients",
        type=NAME,
        multiple=True,
        default=KARMADAS_NAMES,
        help="A certificate's name that may call it, besides that peer's own. Repeatable.",
    ),
)


@click.command()
@_server_options
@process_options
def serve(settings: ServerSettings, process: ProcessOptions) -> None:
    """Tell peer clusters what they may use, over Liqo's gRPC API.

    With no source given, the cluster is that of $KUBECONFIG, of ~/.kube/config, or the one this pod is in.
    """
    chain = settings.chain
    if sum(map(bool, (chain.cluster.is_named, chain.snapshot, None if chain.policy else chain.upstream))) > 1:
        raise click.UsageError(
            "give only one of --kubeconfig, --snapshot and --upstream; a --policy can add upstreams"
        )
    if chain.upstream_tls and not chain.upstream:
        raise click.UsageError(
            "the --upstream-tls options go with --upstream; in a policy, use a pool's tls key"
        )
    run_process(process, partial(start_server, settings))
