"""Wires the server together, and takes it down in order."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from resourcereader.address import Address, check_can_listen
from resourcereader.errors import ResourceReaderError
from resourcereader.metrics import Collect, new_registry
from resourcereader.status_server import serving_status
from resourcereader.tasks import running
from resourcereader.wire.offers import SERVICE
from resourcereader_clients.chain import ChainSettings, open_chain
from resourcereader_server.announcer import Announcer
from resourcereader_server.metrics import server_metrics
from resourcereader_server.offer_book import OfferBook
from resourcereader_server.readiness import Readiness
from resourcereader_server.service import DEFAULT_MAX_STREAMS, ReaderService

log = logging.getLogger(__name__)

DRAIN_SECONDS = 5
MAX_REQUEST_BYTES = 1 << 20
_OPTIONS = (
    # By default a second server binds the same port in silence, and takes half the connections.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # Pings free the stream of a peer that vanished, and clients may send their own.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
)


@dataclass(frozen=True, kw_only=True)
class ServerSettings:
    chain: ChainSettings
    listen: Address
    http_listen: Address | None = None
    max_streams: int = DEFAULT_MAX_STREAMS


@asynccontextmanager
async def serving(settings: ServerSettings) -> AsyncIterator[Address]:
    """Listens before anything is read. Leaving the block drains the server."""
    check_can_listen(settings.listen, flag="--listen")
    async with AsyncExitStack() as stack:
        chain = await stack.enter_async_context(open_chain(settings.chain))
        book = OfferBook(chain.reader)
        announcer = Announcer(book)
        readiness = Readiness(book)
        await readiness.publish()
        service = ReaderService(book, announcer, max_streams=settings.max_streams)
        await stack.enter_async_context(running(announcer.run(), readiness.run()))

        if settings.http_listen:
            registry = new_registry()
            registry.register(
                Collect(
                    lambda: server_metrics(
                        chain=chain, book=book, announcer=announcer, service=service, readiness=readiness
                    )
                )
            )
            status = serving_status(settings.http_listen, why_not_ready=readiness.why_not, registry=registry)
            await stack.enter_async_context(status)

        server = grpc.aio.server(handlers=[service.handler()], options=_OPTIONS)
        health_pb2_grpc.add_HealthServicer_to_server(readiness, server)
        reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
        try:
            address = settings.listen.with_port(server.add_insecure_port(str(settings.listen)))
        except RuntimeError:
            raise ResourceReaderError(f"cannot listen on {settings.listen}; change --listen") from None
        await server.start()
        log.info("serving gRPC on %s", address)
        try:
            yield address
        finally:
            readiness.draining = True
            await readiness.publish()
            announcer.close_all()
            await server.stop(DRAIN_SECONDS)
