"""Serves an aiohttp application on an address."""

import asyncio
import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from resourcereader.concurrency.tasks import running
from resourcereader.net.address import Address, check_can_listen

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 20
_SWEEP_SECONDS = 2


@asynccontextmanager
async def serving_http(
    app: web.Application,
    address: Address,
    *,
    flag: str,
    tls: ssl.SSLContext | None = None,
    patience: float = PATIENCE_SECONDS,
) -> AsyncIterator[Address]:
    """Gives the address with the port that was taken. `flag` is named if that fails.

    A connection is closed once it has gone `patience` seconds without beginning a whole request.
    """
    active_at: dict[object, float] = {}
    clock = asyncio.get_running_loop().time

    @web.middleware
    async def note_activity(request: web.Request, handler: Handler) -> web.StreamResponse:
        active_at[request.protocol] = clock()
        return await handler(request)

    async def close_the_slow() -> None:
        nonlocal active_at
        while runner.server:
            active_at = {each: active_at.get(each, clock()) for each in runner.server.connections}
            for each in runner.server.connections:
                if each.transport and clock() > active_at[each] + patience:
                    each.transport.abort()
            await asyncio.sleep(_SWEEP_SECONDS)

    app.middlewares.append(note_activity)
    check_can_listen(address, flag=flag)
    runner = web.AppRunner(app, access_log=None, logger=_requests_log(), shutdown_timeout=1)
    await runner.setup()
    try:
        await _site(runner, address, tls).start()
        async with running(close_the_slow()):
            yield address.with_port(runner.addresses[0][1])
    finally:
        await runner.cleanup()


def _site(runner: web.AppRunner, address: Address, tls: ssl.SSLContext | None) -> web.BaseSite:
    """A wildcard means both families, as it does to gRPC. A pod's probes may come by either."""
    if address.host in ("0.0.0.0", "::") and socket.has_dualstack_ipv6():
        both = socket.create_server(("::", address.port), family=socket.AF_INET6, dualstack_ipv6=True)
        return web.SockSite(runner, both, ssl_context=tls)
    return web.TCPSite(runner, address.host, address.port, ssl_context=tls)


def _requests_log() -> logging.Logger:
    """Without a traceback for each caller that does not speak HTTP/1, or hangs up."""
    requests_log = log.getChild("requests")
    requests_log.filters = [
        lambda record: (
            not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError | ConnectionError))
        )
    ]
    return requests_log
