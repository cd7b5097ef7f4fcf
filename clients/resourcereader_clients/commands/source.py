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
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.model import Policy
from resourcereader_clients.commands.options import (
    at_option,
    chain_options,
    installed_option,
    namespace_option,
    snapshot_option,
    timeout_option,
)
from resourcereader_clients.commands.views.progress import show_progress
from resourcereader_clients.installation.observer import Viewpoint, observing
from resourcereader_clients.readers.assembly import Chain, ChainSettings, open_chain
from resourcereader_clients.rpc.async_client import AsyncClient

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Source:
    """The values of `source_options`."""

    server: Address | None
    chain: ChainSettings
    timeout: float
    tls: Tls | None
    installed: bool = False
    namespace: str | None = None

    def __post_init__(self) -> None:
        chain = self.chain
        if self.installed and (self.server or chain.snapshot):
            raise click.UsageError(
                "--installed finds the server through a kubeconfig; drop --server and --snapshot"
            )
        if self.namespace and not self.installed:
            raise click.UsageError("--namespace goes with --installed")
        sources = sum(map(bool, (self.server, chain.cluster.is_named, chain.snapshot)))
        if sources > 1:
            raise click.UsageError("give one of --server, --kubeconfig and --snapshot")
        if self.is_remote and (chain.policy or chain.share is not None):
            raise click.UsageError("a server applies its own policy; drop --policy and --share, or --server")
        if self.is_remote and chain.at is not None:
            raise click.UsageError("a server answers for the present; give --at a --policy and a cluster")
        if self.tls and not self.server:
            raise click.UsageError("the --tls options go with --server")
        if chain.snapshot == chain.policy == "-":
            raise click.UsageError("only one file can come from standard input")

    @property
    def is_remote(self) -> bool:
        return bool(self.server or self.installed)

    def ask(self, remote: Callable[[AsyncClient], Awaitable[T]], local: Callable[[Chain], Awaitable[T]]) -> T:
        if self.installed:
            return run_once(self._ask_installed(remote))
        return run_once(self._ask_server(remote)) if self.server else self.work_out(local)

    def work_out(self, question: Callable[[Chain], Awaitable[T]], policy: Policy | None = None) -> T:
        return run_once(self._work_out(question, policy))

    async def _ask_installed(self, question: Callable[[AsyncClient], Awaitable[T]]) -> T:
        viewpoint = Viewpoint(cluster=self.chain.cluster, namespace=self.namespace, timeout=self.timeout)
        async with observing(viewpoint, list_only=True) as observer:
            return await observer.ask_server(question)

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
            await chain.until_read(self.timeout)
            return await question(chain)

    def _describe(self, chain: Chain) -> str:
        if not isinstance(chain.feed, ClusterFeed):
            return f"Reading {self.chain.snapshot or 'the upstreams'}"
        # Until then, a credential plugin may be asking something on the terminal.
        if not chain.feed.api.is_open:
            return ""
        counts = (f"{informer.listed:,} {informer.kind.plural}" for informer in chain.feed.informers[:2])
        return f"Reading the cluster: {', '.join(counts)}"


def run_once(job: Coroutine[Any, Any, T]) -> T:
    # A failure that lasts is reported once, with the result or in its place.
    for name in (
        "resourcereader.kube.cache.informer",
        "resourcereader_clients.rpc.session",
        "resourcereader_clients.readers.external",
    ):
        logging.getLogger(name).setLevel(logging.ERROR)
    return asyncio.run(job)


source_options = bundled(
    "source",
    Source,
    click.option("--server", type=ADDRESS, help="A running server."),
    installed_option,
    namespace_option,
    chain_options(snapshot_option, at_option),
    timeout_option,
    tls_options("tls", "the server"),
)
