"""Each peer's latest answer: cached, encoded once, and compared with the one before."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import is_
from typing import NamedTuple

from resourcereader.model.errors import LoopError, ResourceReaderError, UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS, Offer, ResourceReader
from resourcereader.model.recent_peers import RecentPeers
from resourcereader.wire.offers import offer_to_wire
from resourcereader_server.offers.vanished_as_zero import Offered, with_vanished_as_zero

# Peers are read this many at a time: upstream calls overlap, and other work gets a turn in between.
_PEERS_AT_ONCE = 8
# After a turn longer than this, they are read one at a time, with a rest in which a whole call can run.
_LONG_TURN_SECONDS = 0.004
_REST_SECONDS = 0.002


@dataclass(slots=True)
class Entry:
    """One peer's latest offer, or the error that stands in for it."""

    cluster_id: str
    answer: Offer | ResourceReaderError | None = None
    offered: Offered = field(default_factory=dict)
    read_in: int | None = None
    """The generation of `answer`. Each notification from the reader starts a new one."""
    cacheable: bool = False
    unannounced: bool = False
    encoded: list[bytes] = field(default_factory=list)
    """Empty until somebody asks. Entries with the same answer share the one list."""

    def offer(self) -> Offer:
        if isinstance(self.answer, Offer):
            return self.answer
        raise (self.answer or UnavailableError("the offer has not been read yet")).with_traceback(None)

    def reply(self) -> bytes:
        if not self.encoded:
            self.encoded.append(offer_to_wire(self.offer()).SerializeToString(deterministic=True))
        return self.encoded[0]


class _Completed(NamedTuple):
    """A reader's offer with its zeros added."""

    read: Offer
    offered_before: Offered
    answer: Offer
    offered: Offered
    encoded: list[bytes]

    def is_also(self, read: Offer, offered_before: Offered) -> bool:
        """By identity, since pools that compare equal may differ in what their peers hold."""
        mine = self.read
        alike = (len(read.pools), read.cacheable, read.gaps) == (len(mine.pools), mine.cacheable, mine.gaps)
        return alike and all(map(is_, read.pools, mine.pools)) and offered_before == self.offered_before


class OfferBook:
    """Reads again after each notification, and reports only the peers whose answer differs."""

    def __init__(self, reader: ResourceReader) -> None:
        self.unsettled = asyncio.Event()
        """Set when `settle` may have something to report."""
        self.anonymous = Entry(ALL_CLUSTERS)
        """Stands for every peer that has no entry, so it is never dropped."""
        self._reader = reader
        self._peers: RecentPeers[Entry] = RecentPeers()
        self._removed: RecentPeers[bool] = RecentPeers()
        self._generation = 0
        self._last: _Completed | None = None
        self.unsettled.set()
        reader.register(self._invalidate)

    def __len__(self) -> int:
        return len(self._peers)

    def cached(self, cluster_id: str) -> Entry | None:
        entry = self._entry(cluster_id)
        return entry if entry.read_in == self._generation and entry.cacheable else None

    async def current(self, cluster_id: str) -> Entry:
        if (entry := self.cached(cluster_id)) is None:
            await self._refresh(entry := self._entry(cluster_id))
        return entry

    async def remove(self, cluster_id: str) -> None:
        self._peers.discard(cluster_id)
        self._removed.put(cluster_id, True)
        await self._reader.remove_cluster(cluster_id)

    async def settle(self, listed: Iterable[str], subscribed: Iterable[str]) -> list[Entry]:
        """Brings every entry up to date, and returns those whose answer changed since the last call."""
        self.unsettled.clear()
        for cluster_id in subscribed:
            self._removed.discard(cluster_id)
            self._follow(cluster_id)
        for cluster_id in listed:
            self._follow(cluster_id)
        stale = [entry for entry in self._entries() if entry.read_in != self._generation]
        at_once = 2
        while turn := stale[:at_once]:
            del stale[:at_once]
            began = time.thread_time()
            await self._refresh_all(turn)
            is_slow = time.thread_time() - began > _LONG_TURN_SECONDS * len(turn)
            at_once = 1 if is_slow and turn[0].cacheable else _PEERS_AT_ONCE
            if at_once == 1:
                await asyncio.sleep(_REST_SECONDS)
        changed = [entry for entry in self._entries() if entry.unannounced and entry.answer is not None]
        for entry in changed:
            entry.unannounced = False
        return changed

    async def _refresh_all(self, entries: Sequence[Entry]) -> None:
        if not all(each.cacheable for each in entries):
            await asyncio.gather(*map(self._refresh, entries))
            return
        # These wait for no upstream, and a task for each would cost more than its read.
        for each in entries:
            await self._refresh(each)
        await asyncio.sleep(0)

    def _entries(self) -> list[Entry]:
        return [self.anonymous, *self._peers.values()]

    def _entry(self, cluster_id: str) -> Entry:
        if cluster_id == ALL_CLUSTERS:
            return self.anonymous
        return self._peers.get(cluster_id) or self._peers.put(cluster_id, Entry(cluster_id))

    def _invalidate(self, cluster_id: str) -> None:
        self._generation += 1
        self._follow(cluster_id)
        self.unsettled.set()

    def _follow(self, cluster_id: str) -> None:
        # A removed peer's pods go afterwards, and must not bring it back. Only its own call does.
        if cluster_id in self._removed and cluster_id not in self._peers:
            return
        # A peer that has not asked here yet may hold an offer from another replica.
        if (entry := self._entry(cluster_id)).answer is None:
            entry.unannounced = True

    async def _refresh(self, entry: Entry) -> None:
        generation = self._generation
        answer: Offer | ResourceReaderError
        try:
            read = await self._reader.read(entry.cluster_id)
        except LoopError:
            # That concerns the route of this one call, not the peer's offer.
            raise
        except ResourceReaderError as error:
            answer, encoded = error.with_traceback(None), list[bytes]()
        else:
            _, _, answer, entry.offered, encoded = self._completed(read, entry.offered)
        if not _same(entry.answer, answer):
            # Whoever finds the change marks it. A peer may read a value that is gone by the next round.
            if entry.answer is not None:
                entry.unannounced = True
                self.unsettled.set()
            entry.encoded = encoded
        entry.answer, entry.read_in = answer, generation
        entry.cacheable = isinstance(answer, Offer) and answer.cacheable

    def _completed(self, read: Offer, offered: Offered) -> _Completed:
        """Peers that the policy does not name and that have no pods are all handed the same pools."""
        if self._last is None or not self._last.is_also(read, offered):
            self._last = _Completed(read, offered, *with_vanished_as_zero(read, offered), [])
        return self._last


def _same(old: Offer | ResourceReaderError | None, new: Offer | ResourceReaderError) -> bool:
    return old is new or old == new if isinstance(new, Offer) else type(old) is type(new)
