"""Wires the server together, and takes it down in order."""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import grpc

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.concurrency.tasks import running
from resourcereader.net.address import Address
from resourcereader.runtime.metrics import Collect, new_registry
from resourcereader.runtime.status_server import serving_status
from resourcereader_clients.readers.chain import ChainSettings, open_chain
from resourcereader_clients.rpc.route import ROUTE
from resourcereader_server.auth.token_review import TokenReviewer
from resourcereader_server.offers.agent_reports import Publishing
from resourcereader_server.offers.announcer import Announcer
from resourcereader_server.offers.offer_book import OfferBook
from resourcereader_server.rpc.listeners import Listener, start_listening
from resourcereader_server.rpc.metrics import server_metrics
from resourcereader_server.rpc.readiness import Readiness
from resourcereader_server.rpc.service import DEFAULT_MAX_STREAMS, ReaderService

DRAIN_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    chain: ChainSettings
    listeners: tuple[Listener, ...]
    http_listen: Address | None = None
    max_streams: int = DEFAULT_MAX_STREAMS
    insecure_publish: bool = False
    agent_accounts: tuple[str, ...] = ()


@asynccontextmanager
async def serving(settings: ServerSettings) -> AsyncIterator[list[Address]]:
    """Listens before the cluster is read, and gives the addresses. Leaving the block drains the server."""
    server_id = secrets.token_hex(8)
    # Tasks inherit this, so the reads that the server makes by itself can find a loop too.
    ROUTE.set((server_id,))
    async with AsyncExitStack() as stack:
        chain = await stack.enter_async_context(open_chain(settings.chain))
        book = OfferBook(chain.reader)
        announcer = Announcer(book, listed_peers=lambda: chain.policy.peers)
        readiness = Readiness(book)
        api = chain.feed.api if isinstance(chain.feed, ClusterFeed) else None
        reviewer = None if settings.insecure_publish else TokenReviewer(api, settings.agent_accounts)
        publishing = Publishing(chain.monitor, reviewer)
        service = ReaderService(
            book, announcer, chain.advisor, publishing, server_id=server_id, max_streams=settings.max_streams
        )
        await stack.enter_async_context(running(announcer.run(), publishing.run()))

        if settings.http_listen:
            registry = new_registry()
            registry.register(Collect(partial(server_metrics, chain, book, announcer, service, readiness)))
            await stack.enter_async_context(
                serving_status(settings.http_listen, why_not_ready=readiness.why_not, registry=registry)
            )

        servers: dict[grpc.aio.Server, Address] = {}
        try:
            for listener in settings.listeners:
                server, address = await start_listening(listener, service, readiness)
                servers[server] = address
            yield list(servers.values())
        finally:
            readiness.draining = True
            announcer.close_all()
            publishing.close_all()
            await asyncio.gather(*(server.stop(DRAIN_SECONDS) for server in servers))
