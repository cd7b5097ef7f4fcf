import asyncio
import logging
import signal
from fractions import Fraction

import click

from resourcereader.address import Address
from resourcereader.kube.access import ClusterLocation
from resourcereader.logs import configure_logs
from resourcereader.options import ADDRESS, SECONDS, cluster_options, daemon_options
from resourcereader.reader import DEFAULT_MAX_STALENESS
from resourcereader_clients.chain import ChainSettings
from resourcereader_server.server import ServerSettings, serving
from resourcereader_server.service import DEFAULT_MAX_STREAMS

log = logging.getLogger(__name__)


@click.command()
@cluster_options
@click.option("--upstream", type=ADDRESS, help="Pass on another reader's offers in place of a cluster's.")
@click.option("--listen", type=ADDRESS, default="127.0.0.1:6001", help="Serve gRPC here.")
@click.option(
    "--max-staleness",
    type=SECONDS,
    default=DEFAULT_MAX_STALENESS,
    help="How long to serve the last state while the API server or an upstream is away.",
)
@click.option(
    "--max-streams", type=click.IntRange(min=1), default=DEFAULT_MAX_STREAMS, help="Most subscribers."
)
@daemon_options
def serve(
    *,
    kubeconfig: str | None,
    context: str | None,
    snapshot: str | None,
    share: Fraction | None,
    upstream: Address | None,
    listen: Address,
    max_staleness: float,
    max_streams: int,
    http_listen: Address | None,
    log_format: str,
    log_level: str,
) -> None:
    """Tell peer clusters what they may use, over Liqo's gRPC API.

    With no source given, the cluster is that of $KUBECONFIG, of ~/.kube/config, or the one this pod is in.
    """
    if sum(map(bool, (kubeconfig or context, snapshot, upstream))) > 1:
        raise click.UsageError("give only one of --kubeconfig, --snapshot and --upstream")
    configure_logs(log_format, log_level)
    chain = ChainSettings(
        cluster=ClusterLocation(kubeconfig=kubeconfig, context=context),
        snapshot=snapshot,
        upstream=str(upstream) if upstream else None,
        share=Fraction(1) if share is None else share,
        max_staleness=max_staleness,
    )
    asyncio.run(
        _serve(ServerSettings(chain=chain, listen=listen, http_listen=http_listen, max_streams=max_streams))
    )


async def _serve(settings: ServerSettings) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(settings):
        await stop.wait()
        log.info("draining")
