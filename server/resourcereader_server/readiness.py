"""One idea of readiness, for gRPC's health service and for /readyz."""

import asyncio
from typing import Any

from grpc_health.v1 import health, health_pb2

from resourcereader.errors import UnavailableError
from resourcereader.reader import ALL_CLUSTERS
from resourcereader.wire.offers import SERVICE
from resourcereader_server.offer_book import OfferBook

_REFRESH_SECONDS = 0.25
_Status = health_pb2.HealthCheckResponse


class Readiness(health.aio.HealthServicer):
    def __init__(self, book: OfferBook) -> None:
        super().__init__()
        self.draining = False
        self._book = book
        self._published: bool | None = None

    async def why_not(self) -> str | None:
        await self._book.current(ALL_CLUSTERS)
        await self.publish()
        return self.last_reason

    @property
    def last_reason(self) -> str | None:
        if self.draining:
            return "the server is shutting down"
        # An upstream that refuses the anonymous peer has still answered.
        answer = self._book.anonymous.answer or UnavailableError("the server is starting")
        return str(answer) if isinstance(answer, UnavailableError) else None

    async def Check(self, request: Any, context: Any) -> Any:  # noqa: N802
        await self.why_not()
        return await super().Check(request, context)

    async def publish(self) -> None:
        if (ready := self.last_reason is None) != self._published:
            self._published = ready
            for service in ("", SERVICE):
                await self.set(service, _Status.SERVING if ready else _Status.NOT_SERVING)

    async def run(self) -> None:
        """Keeps those informed who watch rather than ask."""
        while True:
            await asyncio.sleep(_REFRESH_SECONDS)
            await self.publish()
