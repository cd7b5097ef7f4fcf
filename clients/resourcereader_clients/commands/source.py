"""Where a one-off question is answered: by a server, or here, from a cluster or a snapshot."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeVar

import click

from resourcereader.address import Address
from resourcereader.errors import UnavailableError
from resourcereader.kube.access import ClusterLocation
from resourcereader.kube.feed import ClusterFeed
from resourcereader.options import ADDRESS, F, cluster_options, together
from resourcereader.tasks import running
from resourcereader_clients.async_client import AsyncClient
from resourcereader_clients.chain import Chain, ChainSettings, open_chain
from resourcereader_clients.commands.options import timeout_option
from resourcereader_clients.commands.progress import show_progress

T = TypeVar("T")

_POLL_SECONDS = 0.02


def source_options(command: F) -> F:
    return together(
        click.option("--server", type=ADDRESS, help="A running server."), cluster_options, timeout_option
    )(command)


@dataclass(frozen=True, kw_only=True)
class Source:
    """The values of `source_options`."""

    server: Address | None
    kubeconfig: str | None
    context: str | None
    snapshot: str | None
    share: Fraction | None
    timeout: float

    def ask(self, remote: Callable[[AsyncClient], Awaitable[T]], local: Callable[[Chain], Awaitable[T]]) -> T:
        if sum(map(bool, (self.server, self.kubeconfig or self.context, self.snapshot))) != 1:
            raise click.UsageError("give one of --server, --kubeconfig and --snapshot")
        if self.server and self.share is not None:
            raise click.UsageError("--share has no effect on a server's answer")
        # A failure that lasts is reported once, as the command's error.
        logging.getLogger("resourcereader.kube").setLevel(logging.ERROR)
        return asyncio.run(self._ask_server(remote) if self.server else self._work_out(local))

    async def _ask_server(self, question: Callable[[AsyncClient], Awaitable[T]]) -> T:
        progress = show_progress(lambda: f"Waiting for {self.server}")
        async with running(progress), AsyncClient(str(self.server), timeout=self.timeout) as client:
            return await question(client)

    async def _work_out(self, question: Callable[[Chain], Awaitable[T]]) -> T:
        settings = ChainSettings(
            cluster=ClusterLocation(kubeconfig=self.kubeconfig, context=self.context),
            snapshot=self.snapshot,
            share=Fraction(1) if self.share is None else self.share,
        )
        async with open_chain(settings) as chain, running(show_progress(lambda: self._describe(chain))):
            while True:
                try:
                    return await question(chain)
                except UnavailableError:
                    if self._has_given_up(chain):
                        raise
                await asyncio.sleep(_POLL_SECONDS)

    def _has_given_up(self, chain: Chain) -> bool:
        """A list may take as long as it likes, so long as it does not fail."""
        informers = chain.feed.informers if isinstance(chain.feed, ClusterFeed) else ()
        limit = asyncio.get_running_loop().time() - self.timeout
        return any(informer.outage and informer.outage.since <= limit for informer in informers)

    def _describe(self, chain: Chain) -> str:
        if not isinstance(chain.feed, ClusterFeed):
            return f"Reading {self.snapshot}"
        counts = (f"{informer.listed:,} {informer.kind.plural}" for informer in chain.feed.informers)
        return f"Reading the cluster: {', '.join(counts)}"
