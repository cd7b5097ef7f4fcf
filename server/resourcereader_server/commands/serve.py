from fractions import Fraction
from typing import Any

import click

from resourcereader.cli.options import ADDRESS, SECONDS, cluster_options, daemon_options, tls_options
from resourcereader.concurrency.tasks import run_until_signalled
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.offers import DEFAULT_MAX_STALENESS
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.model import PoolPolicy
from resourcereader.runtime.logs import configure_logs
from resourcereader_clients.readers.chain import ChainSettings
from resourcereader_server.auth.token_review import DEFAULT_AGENT_ACCOUNT
from resourcereader_server.commands.listener_options import ListenerOptions, listener_options
from resourcereader_server.rpc.server import ServerSettings, serving
from resourcereader_server.rpc.service import DEFAULT_MAX_STREAMS


@click.command()
@cluster_options
@click.option("--upstream", type=ADDRESS, help="Pass on another reader's pools.")
@tls_options("upstream-tls", "--upstream")
@listener_options
@click.option(
    "--max-staleness",
    type=SECONDS,
    default=DEFAULT_MAX_STALENESS,
    help="How long to serve the last state while the API server or an upstream is away.",
)
@click.option(
    "--max-streams", type=click.IntRange(min=1), default=DEFAULT_MAX_STREAMS, help="Most subscribers."
)
@click.option(
    "--agent-account",
    metavar="[NAMESPACE/]NAME",
    multiple=True,
    default=[DEFAULT_AGENT_ACCOUNT],
    help="A service account whose tokens may publish. Repeatable.",
)
@click.option("--insecure-publish", is_flag=True, help="Take reports for any node without a token.")
@daemon_options
def serve(
    *,
    kubeconfig: str | None,
    context: str | None,
    snapshot: str | None,
    policy: str | None,
    share: Fraction | None,
    upstream: Address | None,
    upstream_tls: Tls | None,
    max_staleness: float,
    max_streams: int,
    agent_account: tuple[str, ...],
    insecure_publish: bool,
    http_listen: Address | None,
    log_format: str,
    log_level: str,
    **listening: Any,
) -> None:
    """Tell peer clusters what they may use, over Liqo's gRPC API.

    With no source given, the cluster is that of $KUBECONFIG, of ~/.kube/config, or the one this pod is in.
    """
    sources = (kubeconfig or context, snapshot, None if policy else upstream)
    if sum(map(bool, sources)) > 1:
        raise click.UsageError(
            "give only one of --kubeconfig, --snapshot and --upstream; a --policy can add upstreams"
        )
    if upstream_tls and not upstream:
        raise click.UsageError(
            "the --upstream-tls options go with --upstream; in a policy, use a pool's tls key"
        )
    chain = ChainSettings(
        cluster=ClusterLocation(kubeconfig=kubeconfig, context=context),
        snapshot=snapshot,
        upstream=PoolPolicy(upstream=str(upstream), tls=upstream_tls) if upstream else None,
        policy=policy,
        share=share,
        max_staleness=max_staleness,
    )
    listeners = ListenerOptions(**listening).listeners()
    configure_logs(log_format, log_level)
    settings = ServerSettings(
        chain=chain,
        listeners=listeners,
        http_listen=http_listen,
        max_streams=max_streams,
        insecure_publish=insecure_publish,
        agent_accounts=agent_account,
    )
    run_until_signalled(lambda: serving(settings))
