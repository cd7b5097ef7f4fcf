"""Wires the server together, and takes it down in order."""

import asyncio
import secrets
from collections.abc import Iterator
from dataclasses import dataclass

import grpc
from prometheus_client import Metric

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.net.address import Address
from resourcereader.runtime.manager import Manager
from resourcereader.runtime.metrics import family
from resourcereader_clients.fleet.chronicle import Chronicle
from resourcereader_clients.readers.assembly import ChainSettings, open_chain
from resourcereader_clients.rpc.chain_hops import ROUTE
from resourcereader_server.auth.token_review import TokenReviewer
from resourcereader_server.karmada.estimator import Estimator
from resourcereader_server.offers.agent_reports import Publishing
from resourcereader_server.offers.announcer import Announcer
from resourcereader_server.offers.dead_agents import DeadAgents
from resourcereader_server.offers.metrics import offer_metrics
from resourcereader_server.offers.offer_book import OfferBook
from resourcereader_server.offers.peer_metrics import PeerMetrics
from resourcereader_server.rpc.listeners import Listener, start_listening
from resourcereader_server.rpc.readiness import Readiness
from resourcereader_server.rpc.service import DEFAULT_MAX_STREAMS, ReaderService

DRAIN_SECONDS = 5


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    chain: ChainSettings
    listeners: tuple[Listener, ...]
    max_streams: int = DEFAULT_MAX_STREAMS
    insecure_publish: bool = False
    agent_accounts: tuple[str, ...] = ()
    karmada_peer: str | None = None
    karmada_clients: tuple[str, ...] = ()


async def start_server(settings: ServerSettings, manager: Manager) -> list[Address]:
    """Listens before the cluster is read, and gives the addresses."""
    server_id = secrets.token_hex(8)
    # Tasks inherit this, so the reads that the server makes by itself can find a loop too.
    ROUTE.set((server_id,))
    chain = await manager.enter_async_context(open_chain(settings.chain))
    book = OfferBook(chain.reader)
    announcer = Announcer(book, listed_peers=lambda: chain.reader.sharing.peers)
    readiness = Readiness(book)
    api = chain.feed.api if isinstance(chain.feed, ClusterFeed) else None
    reviewer = None if settings.insecure_publish else TokenReviewer(api, settings.agent_accounts)
    publishing = Publishing(chain.monitor, reviewer)
    dead_agents = DeadAgents(chain.monitor, api, publishing.clock) if api else None
    chronicle, by_peer = Chronicle(chain), PeerMetrics(chain)
    estimator = (
        Estimator(chain, settings.karmada_peer, settings.karmada_clients) if settings.karmada_peer else None
    )
    service = ReaderService(
        book,
        announcer,
        chain,
        chronicle,
        publishing,
        server_id=server_id,
        max_streams=settings.max_streams,
        estimator=estimator,
    )
    servers: dict[grpc.aio.Server, Address] = {}

    def metrics() -> Iterator[Metric]:
        calls = [(*labels, count) for labels, count in service.calls.items()]
        yield family("ready", "1 while offers are served.", [], [(readiness.last_reason is None,)])
        yield family("calls_total", "Finished RPCs.", ["method", "status"], calls)
        yield family("notifications_total", "Messages sent on streams.", [], [(service.notifications,)])
        yield family("streams", "Open streams.", [], [(len(announcer),)])
        cleared = dead_agents.cleared if dead_agents else 0
        yield family("dead_loans_cleared_total", "Cuts of node status for a silent agent.", [], [(cleared,)])
        if estimator:
            yield family("karmada_unknown_total", "Answers of -1 to Karmada.", [], [(estimator.unknown,)])
        yield from offer_metrics(chain, book)

    async def drain() -> None:
        readiness.draining = True
        announcer.close_all()
        publishing.close_all()
        await asyncio.gather(*(server.stop(DRAIN_SECONDS) for server in servers))

    await manager.start(
        announcer.run(), publishing.run(), chronicle.run(), *([dead_agents.run()] if dead_agents else [])
    )
    await manager.serve_status(readiness.why_not, metrics, lambda: chain.all_informers, by_peer.collect)
    manager.push_async_callback(drain)
    for listener in settings.listeners:
        server, address = await start_listening(listener, service, readiness)
        servers[server] = address
    return list(servers.values())
