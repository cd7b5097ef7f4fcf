"""Where a one-off question is answered: by a server, or here, from a cluster, a snapshot or a policy."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import click

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.cli.options import ADDRESS, bundled, tls_options
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.model.errors import UnavailableError
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.model import Policy
from resourcereader_clients.commands.options import at_option, chain_options, snapshot_option, timeout_option
from resourcereader_clients.commands.views.progress import show_progress
from resourcereader_clients.readers.assembly import Chain, ChainSettings, open_chain
from resourcereader_clients.rpc.async_client import AsyncClient

T = TypeVar("T")

_POLL_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class Source:
    """The values of `source_options`."""

    server: Address | None
    chain: ChainSettings
    timeout: float
    tls: Tls | None

    def __post_init__(self) -> None:
        chain = self.chain
        sources = sum(map(bool, (self.server, chain.cluster.is_named, chain.snapshot)))
        if sources > 1:
            raise click.UsageError("give one of --server, --kubeconfig and --snapshot")
        if self.server and (chain.policy or chain.share is not None):
            raise click.UsageError("a server applies its own policy; drop --policy and --share, or --server")
        if self.server and chain.at is not None:
            raise click.UsageError("a server answers for the present; give --at a --policy and a cluster")
        if self.tls and not self.server:
            raise click.UsageError("the --tls options go with --server")
        if chain.snapshot == chain.policy == "-":
            raise click.UsageError("only one file can come from standard input")

    def ask(self, remote: Callable[[AsyncClient], Awaitable[T]], local: Callable[[Chain], Awaitable[T]]) -> T:
        return _run(self._ask_server(remote)) if self.server else self.work_out(local)

    def work_out(self, question: Callable[[Chain], Awaitable[T]], policy: Policy | None = None) -> T:
        return _run(self._work_out(question, policy))

    async def _ask_server(self, question: Callable[[AsyncClient], Awaitable[T]]) -> T:
        async with (
            AsyncClient(str(self.server), timeout=self.timeout, tls=self.tls) as client,
            running(show_progress(lambda: f"Waiting for {self.server}")),
        ):
            return await question(client)

    async def _work_out(self, question: Callable[[Chain], Awaitable[T]], policy: Policy | None) -> T:
        settings = replace(self.chain, list_only=True)
        async with (
            open_chain(settings, policy) as chain,
            running(show_progress(lambda: self._describe(chain))),
        ):
            await self.until_read(chain)
            return await question(chain)

    async def until_read(self, chain: Chain) -> None:
        """Fixed pools would answer at once, without the nodes."""
        while chain.feed and (reason := chain.monitor.unknown_because or _still_unread(chain)):
            if self._has_given_up(chain):
                raise UnavailableError(reason)
            await asyncio.sleep(_POLL_SECONDS)
        if chain.feed:
            await chain.feed.waiting.settled()

    def _has_given_up(self, chain: Chain) -> bool:
        """A list may take as long as it likes, so long as it does not fail."""
        limit = asyncio.get_running_loop().time() - self.timeout
        return any(
            each.outage
            and each.outage.since <= limit
            and not (isinstance(each, OptionalInformer) and each.is_refused)
            for each in chain.informers
        )

    def _describe(self, chain: Chain) -> str:
        if not isinstance(chain.feed, ClusterFeed):
            return f"Reading {self.chain.snapshot or 'the upstreams'}"
        # Until then, a credential plugin may be asking something on the terminal.
        if not chain.feed.api.is_open:
            return ""
        counts = (f"{informer.listed:,} {informer.kind.plural}" for informer in chain.feed.informers[:2])
        return f"Reading the cluster: {', '.join(counts)}"


def _run(job: Coroutine[Any, Any, T]) -> T:
    # A failure that lasts is reported once, with the result or in its place.
    for name in (
        "resourcereader.kube.cache.informer",
        "resourcereader_clients.rpc.session",
        "resourcereader_clients.readers.external",
    ):
        logging.getLogger(name).setLevel(logging.ERROR)
    return asyncio.run(job)


def _still_unread(chain: Chain) -> str | None:
    unread = (each for each in chain.informers if not (each.synced or each.is_absent))
    return next((each.outage.cause if each.outage else each.name for each in unread), None)


source_options = bundled(
    "source",
    Source,
    click.option("--server", type=ADDRESS, help="A running server."),
    chain_options(snapshot_option, at_option),
    timeout_option,
    tls_options("tls", "the server"),
)
