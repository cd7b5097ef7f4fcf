"""Finds an API server that has lost etcd. Its watches stay open and quiet, like those of an idle cluster."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from resourcereader.kube.cache.informer import Outage
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import StatusError
from resourcereader.model.errors import ResourceReaderError

_SILENCE_SECONDS = 10


class ServerHealth:
    """Asks the API server's `/readyz` while no event arrives."""

    def __init__(self, api: ApiClient, *, events: Callable[[], int], on_status: Callable[[], None]) -> None:
        self.outage: Outage | None = None
        self._api = api
        self._events = events
        self._on_status = on_status

    async def run(self, period: float) -> None:
        """Asks only while no event arrives, since an event shows that etcd is there."""
        while True:
            events = self._events()
            await asyncio.sleep(period)
            failing = self._events() == events and await self._reports_failure()
            if failing != (self.outage is not None):
                now = asyncio.get_running_loop().time()
                self.outage = Outage(now, "the API server says that it is not ready") if failing else None
                self._on_status()

    async def _reports_failure(self) -> bool:
        try:
            async with self._api.open(
                "GET", "/readyz", accept="*/*", silence_seconds=_SILENCE_SECONDS, needs="get /readyz"
            ):
                return False
        except StatusError as error:
            return error.code == HTTPStatus.INTERNAL_SERVER_ERROR
        except ResourceReaderError:
            # The path may be closed to us, and the informers notice a lost connection themselves.
            return False
