"""Carries connections from a private Unix socket to a pod's port, as `kubectl port-forward` does."""

import asyncio
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING

from resourcereader.concurrency.tasks import running
from resourcereader.kube.client.api import ApiClient
from resourcereader.model.errors import ResourceReaderError, UnavailableError

if TYPE_CHECKING:
    from aiohttp import ClientWebSocketResponse

_PROTOCOL = "v4.channel.k8s.io"
# A message begins with its channel. The first of each channel goes on with the port, in two bytes.
_DATA, _PORT_BYTES = 0, 2
_CHUNK_BYTES = 64 << 10


class PortForward:
    """A TCP port would be open to the machine's other users."""

    def __init__(self, api: ApiClient, namespace: str, pod: str, port: str) -> None:
        self._api = api
        self._path = f"/api/v1/namespaces/{namespace}/pods/{pod}/portforward?ports={port}"
        self._needs = f"get and create pods/portforward in the namespace {namespace}"
        self._pod = pod
        self._carriers: set[asyncio.Task[None]] = set()
        self._failures: asyncio.Queue[ResourceReaderError] = asyncio.Queue(1)

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[str]:
        """Gives the socket's path."""
        with tempfile.TemporaryDirectory(prefix="rr") as folder:
            server = await asyncio.start_unix_server(self._accept, path := f"{folder}/s")
            try:
                yield path
            finally:
                server.close()
                for task in self._carriers:
                    task.cancel()
                await asyncio.gather(*self._carriers, return_exceptions=True)

    async def raise_failure(self) -> None:
        """Waits for one. gRPC would only say that its connection closed."""
        raise await self._failures.get()

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._carriers.add(task := asyncio.create_task(self._carry(reader, writer)))
        task.add_done_callback(self._carriers.discard)

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from aiohttp import ClientError

        try:
            socket = await self._api.websocket(self._path, protocol=_PROTOCOL, needs=self._needs)
            async with socket, running(_send(reader, socket)):
                await self._receive(socket, writer)
        except ResourceReaderError as error:
            with suppress(asyncio.QueueFull):
                self._failures.put_nowait(error)
        except (ClientError, OSError):
            pass
        finally:
            writer.close()

    async def _receive(self, socket: "ClientWebSocketResponse", writer: asyncio.StreamWriter) -> None:
        begun = set()
        async for message in socket:
            if not isinstance(message.data, bytes) or not message.data:
                continue
            channel = message.data[0]
            payload = message.data[1 if channel in begun else 1 + _PORT_BYTES :]
            begun.add(channel)
            if channel == _DATA:
                writer.write(payload)
                await writer.drain()
            elif payload:
                said = payload[:300].decode(errors="replace")
                raise UnavailableError(f"the port-forward to the pod {self._pod} failed: {said}")


async def _send(reader: asyncio.StreamReader, socket: "ClientWebSocketResponse") -> None:
    while chunk := await reader.read(_CHUNK_BYTES):
        await socket.send_bytes(bytes([_DATA]) + chunk)
    await socket.close()
