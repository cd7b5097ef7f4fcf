"""The `resource_reader` service. Handlers take and give bytes, so that a cached reply is sent as it is."""

from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from resourcereader.errors import InputError, RefusedError, ResourceReaderError, UnavailableError
from resourcereader.reader import check_cluster_id
from resourcereader.wire.offers import SERVICE
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity
from resourcereader_server.announcer import Announcer
from resourcereader_server.offer_book import OfferBook

M = TypeVar("M", bound=Message)
Context = grpc.aio.ServicerContext[bytes, bytes]
Handler = Callable[[bytes, Context], Awaitable[bytes | None]]

DEFAULT_MAX_STREAMS = 2048
# gRPC drops a status whose encoded message passes 8 KiB.
_MAX_DETAILS = 600


class ReaderService:
    def __init__(self, book: OfferBook, announcer: Announcer, *, max_streams: int) -> None:
        self.calls: Counter[tuple[str, str]] = Counter()
        """Finished calls, by method and status."""
        self.notifications = 0
        self._book = book
        self._announcer = announcer
        self._max_streams = max_streams

    def handler(self) -> grpc.GenericRpcHandler:
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
        methods = {
            "ReadResources": (unary, self._read),
            "RemoveCluster": (unary, self._remove),
            "Subscribe": (stream, self._subscribe),
        }
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: kind(self._with_status(name, handle)) for name, (kind, handle) in methods.items()
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    async def _read(self, request: bytes, context: Context) -> bytes:
        entry = await self._book.current(_cluster_id(request))
        return entry.reply()

    async def _remove(self, request: bytes, context: Context) -> bytes:
        await self._book.remove(_cluster_id(request))
        return b""

    async def _subscribe(self, request: bytes, context: Context) -> None:
        if len(self._announcer) >= self._max_streams:
            message = f"the server has its limit of {self._max_streams} streams open (--max-streams)"
            raise RefusedError(message, "RESOURCE_EXHAUSTED")
        with self._announcer.subscription() as subscriber:
            while (cluster_id := await subscriber.next()) is not None:
                await context.write(ClusterIdentity(clusterID=cluster_id).SerializeToString())
                self.notifications += 1
        raise UnavailableError("the server is shutting down")

    def _with_status(self, method: str, handle: Handler) -> Handler:
        async def handle_with_status(request: bytes, context: Context) -> bytes | None:
            status = "CANCELLED"
            try:
                reply = await handle(request, context)
                status = "OK"
                return reply
            except ResourceReaderError as error:
                status, details = _status_of(error), str(error)[:_MAX_DETAILS]
            except grpc.aio.InternalError:
                # What a write raises when the peer has gone.
                return None
            except Exception:
                status = "UNKNOWN"
                raise
            finally:
                self.calls[method, status] += 1
            return await context.abort(grpc.StatusCode[status], details)

        return handle_with_status


def _status_of(error: ResourceReaderError) -> str:
    if isinstance(error, RefusedError):
        return error.code
    return "INVALID_ARGUMENT" if isinstance(error, InputError) else "UNAVAILABLE"


def _parse(message: type[M], request: bytes) -> M:
    try:
        return message.FromString(request)
    except DecodeError:
        raise InputError(f"the request is not a {message.DESCRIPTOR.name}") from None


def _cluster_id(request: bytes) -> str:
    return check_cluster_id(_parse(ClusterIdentity, request).clusterID)
