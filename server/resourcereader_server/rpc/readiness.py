"""One idea of readiness, for gRPC's health service and for /readyz."""

import asyncio
from contextlib import suppress
from typing import Any

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from resourcereader.model.errors import UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS
from resourcereader.wire.offers import SERVICE
from resourcereader_server.offers.offer_book import OfferBook

MAX_HEALTH_WATCHES = 256
_PROBE_SECONDS = 0.3
_REFRESH_SECONDS = 0.25
_SERVICES = ("", SERVICE)
_Status = health_pb2.HealthCheckResponse


class Readiness(health_pb2_grpc.HealthServicer):
    """The library's servicer puts no limit on watches or their names, and they outlast a drain."""

    def __init__(self, book: OfferBook) -> None:
        self.draining = False
        self._book = book
        self._watches = 0

    async def why_not(self) -> str | None:
        # A probe's own time-out is short, so with a slow upstream the last known state has to do.
        with suppress(TimeoutError):
            await asyncio.wait_for(self._book.current(ALL_CLUSTERS), _PROBE_SECONDS)
        return self.last_reason

    @property
    def last_reason(self) -> str | None:
        if self.draining:
            return "the server is shutting down"
        # An upstream that refuses the anonymous peer has still answered.
        answer = self._book.anonymous.answer or UnavailableError("the server is starting")
        return str(answer) if isinstance(answer, UnavailableError) else None

    async def Check(self, request: Any, context: Any) -> Any:  # noqa: N802
        if request.service not in _SERVICES:
            await context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
        return _Status(status=_Status.NOT_SERVING if await self.why_not() else _Status.SERVING)

    async def Watch(self, request: Any, context: Any) -> None:  # noqa: N802
        if self._watches >= MAX_HEALTH_WATCHES:
            await context.abort(
                grpc.StatusCode.RESOURCE_EXHAUSTED, f"{MAX_HEALTH_WATCHES} health watches are open"
            )
        self._watches += 1
        try:
            sent = None
            while True:
                status = _Status.NOT_SERVING if self.last_reason else _Status.SERVING
                reply = _Status(status=status if request.service in _SERVICES else _Status.SERVICE_UNKNOWN)
                if reply != sent:
                    await context.write(sent := reply)
                elif self.draining:
                    return
                await asyncio.sleep(_REFRESH_SECONDS)
        finally:
            self._watches -= 1
