"""/healthz, /readyz and /metrics."""

import logging
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from aiohttp.http import HttpProcessingError
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, generate_latest

from resourcereader.model.text import printable
from resourcereader.net.address import Address, check_can_listen

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving_status(
    address: Address, *, why_not_ready: Callable[[], Awaitable[str | None]], registry: CollectorRegistry
) -> AsyncIterator[None]:
    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if (reason := await why_not_ready()) is None:
            return web.Response(text="ok\n")
        return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text=printable(reason) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        return web.Response(
            body=generate_latest(registry), headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        )

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    check_can_listen(address, flag="--http-listen")
    runner = web.AppRunner(app, access_log=None, logger=_requests_log(), shutdown_timeout=1)
    await runner.setup()
    try:
        await _site(runner, address).start()
        log.info("serving HTTP on %s", address.with_port(runner.addresses[0][1]))
        yield
    finally:
        await runner.cleanup()


def _site(runner: web.AppRunner, address: Address) -> web.BaseSite:
    """A wildcard means both families, as it does to gRPC. A pod's probes may come by either."""
    if address.host in ("0.0.0.0", "::") and socket.has_dualstack_ipv6():
        both = socket.create_server(("::", address.port), family=socket.AF_INET6, dualstack_ipv6=True)
        return web.SockSite(runner, both)
    return web.TCPSite(runner, address.host, address.port)


def _requests_log() -> logging.Logger:
    """Without a traceback for each caller that does not speak HTTP/1."""
    requests_log = log.getChild("requests")
    requests_log.filters = [
        lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))
    ]
    return requests_log
