"""One gRPC server for each address, so that each has its own rule for who gets in."""

import logging
from dataclasses import dataclass, field

import grpc
from grpc_health.v1 import health, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from resourcereader.model.errors import ResourceReaderError
from resourcereader.net.address import Address, check_can_listen
from resourcereader.net.tls import RotatingPems, Tls
from resourcereader.wire.offers import SERVICE
from resourcereader_server.auth.callers import Gate, OpenGate
from resourcereader_server.rpc.readiness import Readiness
from resourcereader_server.rpc.service import ReaderService

log = logging.getLogger(__name__)

MAX_REQUEST_BYTES = 1 << 20
# A backstop for what has no limit of its own, such as reflection streams.
MAX_OPEN_CALLS = 32_768
_OPTIONS = (
    # By default a second server binds the same port in silence, and takes half the connections.
    ("grpc.so_reuseport", 0),
    ("grpc.max_receive_message_length", MAX_REQUEST_BYTES),
    # Pings free the stream of a peer that vanished, and clients may send their own.
    ("grpc.keepalive_time_ms", 60_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.http2.min_ping_interval_without_data_ms", 5_000),
    ("grpc.keepalive_permit_without_calls", 1),
    # Its statistics cost time and memory for each of thousands of connections.
    ("grpc.enable_channelz", 0),
    # It answers each agent's report with a ping, to size a window that such small messages never fill.
    ("grpc.http2.bdp_probe", 0),
)
# A certificate is checked only in the handshake, so one that has expired is found by forcing another.
_TLS_OPTIONS = (("grpc.max_connection_age_ms", 3_600_000), ("grpc.max_connection_age_grace_ms", 10_000))


@dataclass(frozen=True, kw_only=True)
class Listener:
    address: Address
    flag: str = "--listen"
    tls: Tls | None = None
    """With a `ca`, clients must have a certificate from it."""
    gate: Gate = field(default_factory=lambda: OpenGate(insecure_explain=False))


async def start_listening(
    listener: Listener, service: ReaderService, readiness: Readiness
) -> tuple[grpc.aio.Server, Address]:
    credentials = _rotating_credentials(listener.tls) if listener.tls else None
    check_can_listen(listener.address, flag=listener.flag)
    options = _OPTIONS + (_TLS_OPTIONS if credentials else ())
    server = grpc.aio.server(
        handlers=service.handlers(listener.gate), options=options, maximum_concurrent_rpcs=MAX_OPEN_CALLS
    )
    health_pb2_grpc.add_HealthServicer_to_server(readiness, server)
    reflection.enable_server_reflection([SERVICE, health.SERVICE_NAME, reflection.SERVICE_NAME], server)
    where = str(listener.address)
    try:
        port = server.add_secure_port(where, credentials) if credentials else server.add_insecure_port(where)
    except RuntimeError:
        raise ResourceReaderError(f"cannot listen on {where}; change {listener.flag}") from None
    await server.start()
    address = listener.address.with_port(port)
    security = "plaintext" if listener.tls is None else "mutual TLS" if listener.tls.ca else "TLS"
    log.info("serving gRPC on %s (%s)", address, security)
    return server, address


def _rotating_credentials(tls: Tls) -> grpc.ServerCredentials:
    pems = RotatingPems(tls)

    def configuration() -> grpc.ServerCertificateConfiguration:
        now = pems.current
        return grpc.ssl_server_certificate_configuration([(now.key or b"", now.cert or b"")], now.ca)

    def fetch() -> grpc.ServerCertificateConfiguration | None:
        """gRPC calls this from its own threads before each handshake, one call at a time."""
        return configuration() if pems.refresh() else None

    # The stubs do not know that None means no change.
    return grpc.dynamic_ssl_server_credentials(configuration(), fetch, bool(tls.ca))  # type: ignore[arg-type]
