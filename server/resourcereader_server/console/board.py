"""The latest picture and its findings. It looks again only while somebody has a page open."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.advice.explanation import Explanation
from resourcereader.advice.history import History
from resourcereader.advice.survey import NodeRow
from resourcereader.concurrency.tasks import run_together
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.records import PodRecord
from resourcereader_clients.doctor.examination import about_installation, about_picture, faults_first
from resourcereader_clients.doctor.findings import Finding
from resourcereader_clients.fleet.chronicle import Chronicle
from resourcereader_clients.installation.observer import Observer, Picture
from resourcereader_clients.readers.assembly import Chain

STALE_SECONDS = 30
_WATCHED_FOR_SECONDS = 20
_EXAMINE_SECONDS = 60
_PAGE_PATIENCE_SECONDS = 0.6


class Board:
    def __init__(self, observer: Observer, chain: Chain, look: Callable[[], Awaitable[Picture]]) -> None:
        self.observer, self.chain = observer, chain
        self.picture: Picture | None = None
        self.nodes: Mapping[str, NodeRow] = {}
        self.failure = ""
        """Why the last look gave nothing."""
        self.started, self.version = time.time_ns(), 0
        """The version rises whenever a page would differ."""
        self._look = look
        self._chronicle = Chronicle(chain)
        self._of_picture: list[Finding] = []
        self._of_installation: list[Finding] | None = None
        self._watched_at = -math.inf
        self._is_watched, self._has_looked = asyncio.Event(), asyncio.Event()

    @property
    def findings(self) -> list[Finding]:
        return faults_first(self._of_picture + (self._of_installation or []))

    @property
    def is_examined(self) -> bool:
        return self._of_installation is not None

    @property
    def is_stale(self) -> bool:
        return self.picture is not None and bool(
            self.failure or time.time() > self.picture.time + STALE_SECONDS
        )

    def note_watcher(self) -> None:
        self._watched_at = time.monotonic()
        self._is_watched.set()

    async def for_a_page(self) -> None:
        """After a time without watchers, it waits a moment for a new picture."""
        if not self._is_watched.is_set():
            self._has_looked.clear()
        self.note_watcher()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_looked.wait(), _PAGE_PATIENCE_SECONDS)

    async def explain(self, peer: str) -> Explanation:
        return await self.observer.ask(
            lambda client: client.explain(peer), lambda chain: chain.advisor.explain(peer, nodes=False)
        )

    async def history(self, peer: str) -> History:
        async def own(_: Chain) -> History:
            return self._chronicle.history(peer)

        return await self.observer.ask(lambda client: client.history(peer), own)

    def pods_on(self, node: str) -> list[PodRecord]:
        feed = self.chain.feed
        pods = feed.pods.objects if isinstance(feed, ClusterFeed) else feed.pods if feed else {}
        return [each for each in pods.values() if each.node == node]

    async def run(self) -> None:
        await run_together(self._chronicle.run(), self._keep_looking(), self._keep_examining())

    async def _keep_looking(self) -> None:
        while True:
            await self._look_once()
            self._has_looked.set()
            await self.observer.rest()
            if self.picture and time.monotonic() > self._watched_at + _WATCHED_FOR_SECONDS:
                self._is_watched.clear()
                await self._is_watched.wait()

    async def _look_once(self) -> None:
        before, was_stale = self.picture, self.is_stale
        try:
            picture = await self._look()
        except ResourceReaderError as error:
            self.version += str(error) != self.failure
            self.failure = str(error)
            return
        self.picture, self.failure = picture, ""
        if was_stale or before is None or _content(before) != _content(picture):
            self.nodes = {each.name: each for each in picture.survey.nodes}
            self._of_picture = about_picture(picture, self.observer.installation)
            self.version += 1

    async def _keep_examining(self) -> None:
        while True:
            with suppress(ResourceReaderError):
                found = await about_installation(self.observer)
                self.version += found != self._of_installation
                self._of_installation = found
            await asyncio.sleep(_EXAMINE_SECONDS)
            await self._is_watched.wait()


def _content(picture: Picture) -> object:
    return picture.survey, picture.server, picture.notes, picture.notices
