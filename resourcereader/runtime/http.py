"""Serves an aiohttp application on an address."""

import logging
import socket
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from resourcereader.net.address import Address, check_can_listen

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving_http(
    app: web.Application, address: Address, *, flag: str, tls: ssl.SSLContext | None = None
) -> AsyncIterator[Address]:
    """Gives the address with the port that was taken. `flag` is named if that fails."""
    check_can_listen(address, flag=flag)
    runner = web.AppRunner(app, access_log=None, logger=_requests_log(), shutdown_timeout=1)
    await runner.setup()
    try:
        await _site(runner, address, tls).start()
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
