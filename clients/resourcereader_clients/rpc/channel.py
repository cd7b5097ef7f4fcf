"""The connection to one server, and what its statuses mean."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import grpc

from resourcereader.model.errors import LoopError, RefusedError, ResourceReaderError, UnavailableError
from resourcereader.net.address import Address
from resourcereader.net.tls import RotatingPems, Tls
from resourcereader.wire import metadata
from resourcereader_clients.rpc.transports import Dial, Transport, trailers_of

T = TypeVar("T", bound=Transport)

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


class ClosedError(ResourceReaderError):
    """The client was used after it was closed."""


class Channel(Generic[T]):
    """Dials again after a rotation of certificates, and turns gRPC's failures into our errors."""

    def __init__(
        self,
        connect: Callable[[Dial], T],
        address: str,
        *,
        connect_timeout: float,
        tls: Tls | None,
        socket: str = "",
    ) -> None:
        """With the path of a Unix `socket`, the address is only what messages call the server."""
        self.address = address if socket else str(Address.parse(address))
        # Without the scheme, gRPC would take a host called `unix` or `xds` for one.
        self._target = f"unix:{socket}" if socket else f"dns:///{self.address}"
        self.closed = False
        self._connect = connect
        self._options = _options(connect_timeout, tls)
        self._pems = RotatingPems(tls) if tls else None
        self._transport = self._dial()
        self._retired: T | None = None

    async def transport(self) -> T:
        """A new one after certificates have been rotated. Calls on the one before it may finish."""
        self._require_open()
        if self._pems and self._pems.refresh():
            oldest, self._retired, self._transport = self._retired, self._transport, self._dial()
            if oldest:
                await oldest.close()
        return self._transport

    async def sleep(self, seconds: float) -> None:
        await self._transport.sleep(seconds)

    async def close(self) -> None:
        self.closed = True
        for transport in filter(None, (self._transport, self._retired)):
            await transport.close()

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Turns what gRPC raises in the block into our own errors."""
        try:
            yield
        except grpc.RpcError as error:
            raise self.failure(error) from None
        except ValueError:
            # What the blocking channel raises if another thread has just closed it.
            self._require_open()
            raise

    def _require_open(self) -> None:
        if self.closed:
            raise ClosedError("the client is closed")

    def failure(self, error: Any) -> ResourceReaderError:
        """`error` is a `grpc.RpcError` of either flavour; they share no type that has these methods."""
        code, details = error.code(), (error.details() or "")[:_MAX_DETAILS]
        if closes_at := trailers_of(error.trailing_metadata()).get(metadata.LOOP):
            return LoopError(f"the chain of readers through {self.address} loops", str(closes_at))
        if code in _FINAL:
            return RefusedError(f"{self.address} refused the call ({code.name}): {details}", code.name)
        if code is grpc.StatusCode.DEADLINE_EXCEEDED:
            return NoAnswerError(f"{self.address} did not answer in time")
        # A server that dislikes a client certificate just hangs up, so all that can be given is a hint.
        hint = " (if it is running, check the CA and the client certificate)" if self._pems else ""
        return UnavailableError(f"{self.address} is unavailable: {details or code.name}{hint}")

    def _dial(self) -> T:
        pems = self._pems.current if self._pems else None
        credentials = grpc.ssl_channel_credentials(pems.ca, pems.key, pems.cert) if pems else None
        return self._connect(Dial(self._target, credentials, self._options))


def _options(connect_timeout: float, tls: Tls | None) -> list[tuple[str, int | str]]:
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
        ("grpc.max_metadata_size", 1 << 20),
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.enable_http_proxy", 0),
        *([("grpc.ssl_target_name_override", tls.server_name)] if tls and tls.server_name else []),
    ]
