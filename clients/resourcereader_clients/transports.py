"""gRPC's blocking and asyncio channels behind one interface, so that a client's logic is written once.

The blocking transport's coroutines block and never suspend, so they can be run without an event loop.
"""

import asyncio
import threading
from collections.abc import Sequence
from concurrent import futures
from typing import Any, Protocol

import grpc

from resourcereader.tasks import start_thread

ChannelOptions = Sequence[tuple[str, int | str]]


class Stream(Protocol):
    async def arrives_within(self, seconds: float) -> bool:
        """Whether `receive` would now return or raise at once."""

    async def receive(self) -> bytes | None:
        """None at the end. Raises `grpc.RpcError`."""

    def cancel(self) -> None: ...


class Transport(Protocol):
    async def unary(self, path: str, request: bytes, *, timeout: float) -> bytes:
        """Raises `grpc.RpcError`."""

    def stream(self, path: str, request: bytes) -> Stream: ...

    async def sleep(self, seconds: float) -> None: ...

    async def close(self) -> None: ...


class AsyncTransport:
    def __init__(self, target: str, options: ChannelOptions) -> None:
        # The stubs cannot say that a call with no serializers takes and gives bytes.
        self._channel: Any = grpc.aio.insecure_channel(target, options)

    async def unary(self, path: str, request: bytes, *, timeout: float) -> bytes:
        reply: bytes = await self._channel.unary_unary(path)(request, timeout=timeout)
        return reply

    def stream(self, path: str, request: bytes) -> Stream:
        return _AsyncStream(self._channel.unary_stream(path)(request))

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)

    async def close(self) -> None:
        await self._channel.close()


class _AsyncStream:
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
    def __init__(self, target: str, options: ChannelOptions) -> None:
        self._channel: Any = grpc.insecure_channel(target, options)
        self._closed = threading.Event()

    async def unary(self, path: str, request: bytes, *, timeout: float) -> bytes:
        reply: bytes = self._channel.unary_unary(path)(request, timeout=timeout)
        return reply

    def stream(self, path: str, request: bytes) -> Stream:
        return _BlockingStream(self._channel.unary_stream(path)(request))

    async def sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

    async def close(self) -> None:
        self._closed.set()
        self._channel.close()


class _BlockingStream:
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
