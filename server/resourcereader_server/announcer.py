"""Tells subscribers of changed offers, at a bounded rate."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from resourcereader.reader import ALL_CLUSTERS, Offer
from resourcereader_server.offer_book import OfferBook

# Just over a quarter, so that no second holds five notifications even if one is delivered late.
ANNOUNCE_INTERVAL = 0.26
# After a round that found nothing, rest this many times its length, so that churn cannot fill the loop.
_REST_FACTOR = 3


class Subscriber:
    """Holds at most one notification, however far behind its stream is."""

    def __init__(self) -> None:
        self._pending: str | None = ALL_CLUSTERS
        self._wake = asyncio.Event()
        self._wake.set()
        self._closed = False

    def tell(self, cluster_id: str) -> None:
        self._pending = cluster_id if self._pending in (None, cluster_id) else ALL_CLUSTERS
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    async def next(self) -> str | None:
        """None once closed, and everything has been taken."""
        if not self._closed:
            await self._wake.wait()
        self._wake.clear()
        pending, self._pending = self._pending, None
        return pending


class Announcer:
    def __init__(self, book: OfferBook) -> None:
        self._book = book
        self._subscribers: set[Subscriber] = set()

    def __len__(self) -> int:
        return len(self._subscribers)

    @contextmanager
    def subscription(self) -> Iterator[Subscriber]:
        subscriber = Subscriber()
        self._subscribers.add(subscriber)
        try:
            yield subscriber
        finally:
            self._subscribers.discard(subscriber)

    def close_all(self) -> None:
        for subscriber in self._subscribers:
            subscriber.close()

    async def run(self) -> None:
        clock = asyncio.get_running_loop().time
        while True:
            await self._book.unsettled.wait()
            started = clock()
            # An offer that became unknown has not changed: the peer would only read an error.
            changed = [
                entry.cluster_id for entry in await self._book.settle() if isinstance(entry.answer, Offer)
            ]
            if changed and self._subscribers:
                for subscriber in self._subscribers:
                    subscriber.tell(changed[0] if len(changed) == 1 else ALL_CLUSTERS)
                await asyncio.sleep(ANNOUNCE_INTERVAL)
            else:
                await asyncio.sleep(min((clock() - started) * _REST_FACTOR, ANNOUNCE_INTERVAL))
