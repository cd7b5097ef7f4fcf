"""Plays a kubelet's part in a port-forward, so that the real API server can authorise and relay one."""

import asyncio
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aiohttp import web

from lab.cluster import Cluster, Object
from lab.processes import free_port


@contextmanager
def forwarding_kubelet(cluster: Cluster) -> Iterator[Object]:
    """Gives the status that leads a node's requests here. Every pod's ports are those of our loopback."""
    tls, port, loop = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), free_port(), asyncio.new_event_loop()
    cluster.authority.issue_cert("127.0.0.1").configure_cert(tls)
    app = web.Application()
    app.add_routes([web.get("/portForward/{namespace}/{pod}", _forward)])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start())
    (thread := threading.Thread(target=loop.run_forever, daemon=True)).start()
    try:
        yield {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _forward(request: web.Request) -> web.WebSocketResponse:
    socket, port = web.WebSocketResponse(protocols=["v4.channel.k8s.io"]), int(request.query["port"])
    await socket.prepare(request)
    for channel in (b"\0", b"\1"):
        await socket.send_bytes(channel + port.to_bytes(2, "little"))
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError as error:
        await socket.send_bytes(f"\1error forwarding port {port}: {error}".encode())
        return socket

    async def answer() -> None:
        with suppress(OSError):
            while chunk := await reader.read(1 << 16):
                await socket.send_bytes(b"\0" + chunk)
        await socket.close()

    answering = asyncio.create_task(answer())
    async for message in socket:
        writer.write(message.data[1:])
    answering.cancel()
    writer.close()
    return socket
