"""Tells subscribers of changed offers, at a bounded rate."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

from resourcereader.model.offers import ALL_CLUSTERS, Offer
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND
from resourcereader_server.offers.offer_book import OfferBook

# Just over a quarter, so that no second holds five notifications even if one is delivered late.
ANNOUNCE_INTERVAL = 0.26
# After a round that found nothing, rest this many times its length, so that churn cannot fill the loop.
_REST_FACTOR = 3


class Subscriber:
    """Holds at most one notification, however far behind its stream is. It starts with one."""

    def __init__(self, only_id: str | None = None, *, hears_outages: bool = False) -> None:
        self.only_id = only_id
        self._hears_outages = hears_outages
        self._pending: str | None = only_id or ALL_CLUSTERS
        self._wake = asyncio.Event()
        self._wake.set()
        self._closed = False

    def tell(self, summary: str | None, has_offer: Mapping[str, bool]) -> bool:
        """`has_offer` holds the ids that changed, and `summary` is one id for all. True if it is news."""
        news = summary
        if self.only_id is not None:
            concerned = self.only_id in has_offer and (has_offer[self.only_id] or self._hears_outages)
            news = self.only_id if concerned else None
        if news is not None:
            self._pending = news if self._pending in (None, news) else ALL_CLUSTERS
            self._wake.set()
        return news is not None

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
    """Holds the subscriptions. Changes that come close together are announced as one."""

    def __init__(self, book: OfferBook, *, listed_peers: Callable[[], Iterable[str]] = tuple) -> None:
        self._book = book
        self._listed_peers = listed_peers
        self._subscribers: set[Subscriber] = set()

    def __len__(self) -> int:
        return len(self._subscribers)

    @contextmanager
    def subscription(self, subscriber: Subscriber) -> Iterator[Subscriber]:
        self._subscribers.add(subscriber)
        try:
            yield subscriber
        finally:
            self._subscribers.discard(subscriber)

    def close_all(self) -> None:
        for subscriber in self._subscribers:
            subscriber.close()

    async def run(self) -> None:
        IN_BACKGROUND.set(True)
        clock = asyncio.get_running_loop().time
        while True:
            await self._book.unsettled.wait()
            started = clock()
            told = await self._announce()
            await asyncio.sleep(
                ANNOUNCE_INTERVAL if told else min((clock() - started) * _REST_FACTOR, ANNOUNCE_INTERVAL)
            )

    async def _announce(self) -> bool:
        # These peers' offers can change while that of an unknown peer does not, so each is followed.
        subscribed = [each.only_id for each in self._subscribers if each.only_id]
        entries = await self._book.settle(self._listed_peers(), subscribed)
        has_offer = {entry.cluster_id: isinstance(entry.answer, Offer) for entry in entries}
        # An offer that became unknown has not changed: Liqo would only read an error.
        changed = [cluster_id for cluster_id, known in has_offer.items() if known]
        summary = ALL_CLUSTERS if changed[1:] else next(iter(changed), None)
        return sum(subscriber.tell(summary, has_offer) for subscriber in self._subscribers) > 0
