"""gRPC's blocking and asyncio channels behind one interface, so that a client's logic is written once.

The blocking transport's coroutines block and never suspend, so they can be run without an event loop.
"""

import asyncio
import threading
from collections.abc import Sequence
from concurrent import futures
from types import ModuleType
from typing import Any, NamedTuple, Protocol

import grpc

from resourcereader.concurrency.tasks import start_thread
from resourcereader.model.errors import UnavailableError

Headers = tuple[tuple[str, str], ...]
Trailers = dict[str, object]


class Dial(NamedTuple):
    target: str
    credentials: grpc.ChannelCredentials | None
    options: Sequence[tuple[str, int | str]]

    def open(self, flavour: ModuleType) -> Any:
        """Untyped, since the stubs cannot say that a call with no serializers takes and gives bytes."""
        if self.credentials:
            return flavour.secure_channel(self.target, self.credentials, self.options)
        return flavour.insecure_channel(self.target, self.options)


def trailers_of(metadata: Any) -> Trailers:
    return {key: value for key, value in metadata or ()}  # noqa: C416 (asyncio's kind is no plain sequence)


class Stream(Protocol):
    """The replies of one streaming call, in order."""

    async def arrives_within(self, seconds: float) -> bool:
        """Whether `receive` would now return or raise at once."""

    async def receive(self) -> bytes | None:
        """None at the end. Raises `grpc.RpcError`."""

    def cancel(self) -> None: ...


class Transport(Protocol):
    """One gRPC channel. It does not retry, and raises gRPC's own errors."""

    async def unary(
        self, path: str, request: bytes, headers: Headers, *, timeout: float
    ) -> tuple[bytes, Trailers]:
        """Raises `grpc.RpcError`."""

    def stream(self, path: str, request: bytes) -> Stream: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class AsyncTransport:
    """Over `grpc.aio`, for use in one event loop."""

    def __init__(self, dial: Dial) -> None:
        self._channel = dial.open(grpc.aio)

    async def unary(
        self, path: str, request: bytes, headers: Headers, *, timeout: float
    ) -> tuple[bytes, Trailers]:
        call = self._channel.unary_unary(path)(request, metadata=headers, timeout=timeout)
        try:
            return await call, trailers_of(await call.trailing_metadata())
        except asyncio.CancelledError:
            # gRPC also raises this in a task that nobody cancelled, when the channel is closed under it.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            raise UnavailableError("the connection was closed during the call") from None

    def stream(self, path: str, request: bytes) -> Stream:
        return _AsyncStream(self._channel.unary_stream(path)(request))

    def upload(self, path: str, headers: Headers) -> "grpc.aio.StreamUnaryCall[bytes, bytes]":
        call: grpc.aio.StreamUnaryCall[bytes, bytes] = self._channel.stream_unary(path)(metadata=headers)
        return call

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._channel.close()


class _AsyncStream:
    """A stream whose pending read outlives a wait that times out."""

    def __init__(self, call: "grpc.aio.UnaryStreamCall[bytes, bytes]") -> None:
        self._call = call
        self._next: asyncio.Task[object] | None = None

    def _reading(self) -> asyncio.Task[object]:
        # In a task of its own, because gRPC reports a closed channel by cancelling whoever reads.
        self._next = self._next or asyncio.create_task(self._call.read())
        return self._next

    async def arrives_within(self, seconds: float) -> bool:
        done, _ = await asyncio.wait([self._reading()], timeout=seconds)
        return bool(done)

    async def receive(self) -> bytes | None:
        reading = self._reading()
        await asyncio.wait([reading])
        self._next = None
        message = None if reading.cancelled() else reading.result()
        return message if isinstance(message, bytes) else None

    def cancel(self) -> None:
        self._call.cancel()
        if self._next is not None:
            self._next.cancel()


class BlockingTransport:
    """Its coroutines block and never suspend, so they need no event loop."""

    def __init__(self, dial: Dial) -> None:
        self._channel = dial.open(grpc)
        self._closed = threading.Event()

    async def unary(
        self, path: str, request: bytes, headers: Headers, *, timeout: float
    ) -> tuple[bytes, Trailers]:
        reply, call = self._channel.unary_unary(path).with_call(request, metadata=headers, timeout=timeout)
        return reply, trailers_of(call.trailing_metadata())

    def stream(self, path: str, request: bytes) -> Stream:
        return _BlockingStream(self._channel.unary_stream(path)(request))

    async def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    async def close(self) -> None:
        self._closed.set()
        self._channel.close()


class _BlockingStream:
    """A stream that blocks the calling thread until its next reply."""

    def __init__(self, call: "grpc._CallIterator[bytes]") -> None:
        self._call = call
        self._next: futures.Future[bytes | None] | None = None

    async def arrives_within(self, seconds: float) -> bool:
        self._next = self._next or start_thread(lambda: next(self._call, None))
        return bool(futures.wait([self._next], seconds).done)

    async def receive(self) -> bytes | None:
        started, self._next = self._next, None
        return started.result() if started else next(self._call, None)

    def cancel(self) -> None:
        self._call.cancel()
