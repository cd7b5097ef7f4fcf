"""How to reach a server, and what its statuses mean."""

from typing import Any

import grpc

from resourcereader.errors import RefusedError, ResourceReaderError, UnavailableError
from resourcereader_clients.transports import ChannelOptions

DEFAULT_TIMEOUT = 5.0
DEFAULT_CONNECT_TIMEOUT = 2.0

_MAX_REPLY_BYTES = 64 << 20
_MAX_DETAILS = 600
# The server has answered, and would answer the same again.
_FINAL = {
    grpc.StatusCode.FAILED_PRECONDITION,
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.PERMISSION_DENIED,
    grpc.StatusCode.UNAUTHENTICATED,
    grpc.StatusCode.UNIMPLEMENTED,
}


class NoAnswerError(UnavailableError):
    """The deadline passed."""


def channel_options(connect_timeout: float) -> ChannelOptions:
    return [
        # Despite its name, this is how long one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", int(connect_timeout * 1000)),
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 2000),
        ("grpc.dns_min_time_between_resolutions_ms", 2000),
        # Pings find a half-open subscription. gRPC slows them by itself for a server that objects.
        ("grpc.keepalive_time_ms", 15_000),
        ("grpc.http2.ping_timeout_ms", 10_000),
        ("grpc.http2.max_pings_without_data", 0),
        ("grpc.max_receive_message_length", _MAX_REPLY_BYTES),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", 0),
    ]


def failure_of(error: Any, address: str) -> ResourceReaderError:
    """`error` is a `grpc.RpcError` of either flavour; they share no type that has these methods."""
    code, details = error.code(), (error.details() or "")[:_MAX_DETAILS]
    if code in _FINAL:
        return RefusedError(f"{address} refused the call ({code.name}): {details}", code.name)
    if code is grpc.StatusCode.DEADLINE_EXCEEDED:
        return NoAnswerError(f"{address} did not answer in time")
    return UnavailableError(f"{address} is unavailable: {details or code.name}")
