"""/healthz, /readyz and /metrics."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, Metric, generate_latest

from resourcereader.concurrency.tasks import in_thread
from resourcereader.model.text import printable
from resourcereader.net.address import Address
from resourcereader.runtime.http import serving_http
from resourcereader.runtime.metrics import Collect

log = logging.getLogger(__name__)


@asynccontextmanager
async def serving_status(
    address: Address,
    *,
    why_not_ready: Callable[[], Awaitable[str | None]],
    registry: CollectorRegistry,
    many_metrics: Callable[[], Awaitable[list[Metric]]] | None = None,
) -> AsyncIterator[None]:
    """`many_metrics` are too many to write out on the event loop."""
    one_at_a_time = asyncio.Lock()

    async def healthz(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def readyz(_: web.Request) -> web.Response:
        if (reason := await why_not_ready()) is None:
            return web.Response(text="ok\n")
        return web.Response(status=HTTPStatus.SERVICE_UNAVAILABLE, text=printable(reason) + "\n")

    async def metrics(_: web.Request) -> web.Response:
        body = generate_latest(registry)
        if many_metrics:
            async with one_at_a_time:
                more = await many_metrics()
                body += await in_thread(lambda: generate_latest(Collect(lambda: more)))
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_PLAIN_0_0_4})

    app = web.Application()
    app.add_routes([web.get("/healthz", healthz), web.get("/readyz", readyz), web.get("/metrics", metrics)])
    async with serving_http(app, address, flag="--http-listen") as taken:
        log.info("serving HTTP on %s", taken)
        yield
