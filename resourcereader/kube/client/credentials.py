"""Keeps credentials current: rotated tokens and certificates, and exec plugins."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import replace

from resourcereader.concurrency.tasks import in_thread
from resourcereader.kube.client.access import Access, ClusterLocation
from resourcereader.kube.client.login import load_access
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import ResourceReaderError

log = logging.getLogger(__name__)

_RETRY_SECONDS = 30


class Credentials:
    """One cluster's credentials. If renewing them fails, the last stay in use until they are rejected."""

    def __init__(self, location: ClusterLocation, *, wall_clock: Callable[[], float] = time.time) -> None:
        self._location = location
        self._wall_clock = wall_clock
        self._access: Access | None = None
        # Callers that arrive together share one run of the plugin.
        self._loading = asyncio.Lock()

    async def current(self, *, rejected: Access | None = None) -> Access:
        """Loads them again if they are due, or are the ones that the server has just rejected."""
        async with self._loading:
            old = self._access
            if old is not None and old is not rejected and self._wall_clock() < old.expires_at:
                return old
            try:
                self._access = self._same_cluster(old, await self._load())
            except ResourceReaderError as error:
                if old is None or rejected is not None:
                    raise AccessError(str(error)) from None
                log.warning("keeping the last credentials: %s", error)
                self._access = replace(old, expires_at=self._wall_clock() + _RETRY_SECONDS)
            return self._access

    def _same_cluster(self, old: Access | None, new: Access) -> Access:
        """Caches must never mix two clusters, whatever `kubectl config use-context` does meanwhile."""
        self._location = replace(self._location, context=new.context)
        if old is not None and new.url != old.url:
            raise AccessError(f"{new.origin} now names the server {new.url}; restart to use it")
        return new

    async def _load(self) -> Access:
        return await in_thread(lambda: load_access(self._location, self._wall_clock()))
