"""Follows every peer's offer, and records each change with its cause."""

import asyncio
import heapq
import math
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from resourcereader.accounting.ledger import Movement
from resourcereader.advice.history import MAX_CHANGES_A_REPLY, History, RecordedChange
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.offers import ALL_CLUSTERS, Pool, PoolKey
from resourcereader.model.recent_peers import MAX_PEERS
from resourcereader.model.resources import quantity_of, units_of
from resourcereader_clients.fleet.causes import Cause, Happenings
from resourcereader_clients.fleet.moment import Moment
from resourcereader_clients.fleet.record import ChangeRecord, Entry, Series
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND

_LEAST_REST_SECONDS = 0.02
_LONGEST_REST_SECONDS = 30
_REST_FOR_EACH_SECOND_OF_WORK = 120


@dataclass(slots=True)
class _Followed:
    since: float
    """Until then, it was offered what any peer was."""
    pools: dict[PoolKey, Pool]


@dataclass(frozen=True, slots=True)
class _Round:
    now: Moment
    before: Moment
    happenings: Happenings
    of_policy: str
    """What changed the terms since the round before, if anything did."""
    time: float

    def cause(self, pool: Pool, resource: str, peer: str, *, rose: bool) -> Cause:
        of_nodes = None if pool.upstream else self.happenings.cause(pool, resource, peer, rose=rose)
        if self.of_policy:
            return Cause(None, f"{self.of_policy}, and {of_nodes.text}" if of_nodes else self.of_policy)
        if pool.upstream:
            return Cause(None, f"upstream {pool.upstream} changed its offer")
        before, now = (_waiting_in(each, pool, resource) for each in (self.before, self.now))
        if before != now and (before > now) == rose:
            waiting = f"owners' waiting pods asked for {'less' if rose else 'more'}"
            return Cause(None, f"{waiting}, and {of_nodes.text}" if of_nodes else waiting)
        return of_nodes or self._elsewhere(resource, peer, rose=rose)

    def _elsewhere(self, resource: str, peer: str, *, rose: bool) -> Cause:
        """`totalMax` ties a peer's pools together."""
        causes = (self.happenings.cause(each, resource, peer, rose=not rose) for each in self.now.offer.pools)
        found = self.happenings.of_any_node() or next(filter(None, causes), None)
        return found or Cause(None, "another of the peer's pools changed")


def _waiting_in(moment: Moment, pool: Pool, resource: str) -> int:
    view = moment.views.get(pool.key)
    stock = view.seen_by(ALL_CLUSTERS).stock if view else None
    return stock.waiting.get(resource, 0) if stock else 0


class Chronicle:
    """It rests in proportion to its work, so changes that come close together are recorded as one."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._began = self._looked_at = time.time()
        self._record = ChangeRecord()
        self._followed: dict[str, _Followed] = {}
        self._happenings = Happenings(chain.monitor)
        self._last: Moment | None = None
        self._has_counted = False
        """The first list of nodes and pods is no change."""
        self._is_due = asyncio.Event()
        self._is_due.set()
        chain.reader.register(lambda _: self._is_due.set())
        chain.monitor.on_movement.append(self._note)

    def history(self, peer: str, *, since: float = 0, until: float = 0, most: int = 0) -> History:
        found = [each for each in self._entries(peer) if since <= each[1].time <= (until or math.inf)]
        most = min(most or MAX_CHANGES_A_REPLY, MAX_CHANGES_A_REPLY)
        latest = heapq.nlargest(most, found, key=lambda each: each[1].time)
        changes = (
            RecordedChange(
                each.time, pool, name, quantity_of(name, each.old), quantity_of(name, each.new), each.cause
            )
            for (pool, name), each in sorted(latest, key=lambda each: (each[1].time, each[0]))
        )
        return History(
            changes=tuple(changes),
            began=self._began,
            earlier=len(found) - len(latest),
            forgotten=self._record.forgotten[peer if peer in self._followed else ALL_CLUSTERS],
        )

    def _entries(self, peer: str) -> Iterator[tuple[Series, Entry]]:
        own_since = self._followed[peer].since if peer in self._followed else math.inf
        yield from (each for each in self._record.of(ALL_CLUSTERS) if each[1].time <= own_since)
        yield from self._record.of(peer)

    async def run(self) -> None:
        IN_BACKGROUND.set(True)
        while True:
            await self._is_due.wait()
            self._is_due.clear()
            worked = 0.0
            # While no offer is known, peers keep their old ones.
            with suppress(ResourceReaderError):
                worked = await self._look()
            rest = min(_LONGEST_REST_SECONDS, worked * _REST_FOR_EACH_SECOND_OF_WORK)
            await asyncio.sleep(max(_LEAST_REST_SECONDS, rest))

    def _note(self, moved: Movement) -> None:
        if self._has_counted:
            self._happenings.note(moved)

    async def _look(self) -> float:
        """Gives the processor time that it took."""
        happenings, because, at = self._happenings, self._chain.reader.renewed_because, time.time()
        # What is noted during an outage explains the offers that follow it.
        if not self._chain.monitor.unknown_because:
            self._happenings, self._has_counted = Happenings(self._chain.monitor), True
        now = await Moment.of(self._chain)
        before, self._last = self._last or now, now
        this = _Round(now, before, happenings, because * (now.sharing is not before.sharing), at)
        self._follow(now.peers, before_time=self._looked_at)
        worked, self._looked_at = 0.0, this.time
        for peer in list(self._followed):
            pools = await now.pools_of(peer)
            began = time.thread_time()
            self._compare(peer, now.sharing.scale_all(pools, peer), this)
            worked += time.thread_time() - began
        return worked

    def _follow(self, peers: list[str], before_time: float) -> None:
        anyone = self._followed.setdefault(ALL_CLUSTERS, _Followed(-math.inf, {}))
        for peer in peers:
            if peer not in self._followed:
                self._followed[peer] = _Followed(before_time, dict(anyone.pools))
        if (excess := len(self._followed) - 1 - MAX_PEERS) > 0:
            present = {ALL_CLUSTERS, *peers}
            for peer in [each for each in self._followed if each not in present][:excess]:
                del self._followed[peer]
                self._record.drop(peer)

    def _compare(self, peer: str, offered: list[Pool], this: _Round) -> None:
        known, now = self._followed[peer].pools, {pool.key: pool for pool in offered}
        for key in {**known, **now}:
            old, new = known.get(key), now.get(key)
            if old is new or (old and not new and self._is_only_unknown(old, this)):
                continue
            # A pool that is new without a change of policy has only just been read.
            if old or this.of_policy:
                self._record_changes(peer, old, new, this)
            if new:
                known[key] = new
            else:
                del known[key]

    def _is_only_unknown(self, pool: Pool, this: _Round) -> bool:
        return any(gap.covers(pool) for gap in this.now.offer.gaps)

    def _record_changes(self, peer: str, old: Pool | None, new: Pool | None, this: _Round) -> None:
        pool = new or old
        assert pool is not None
        before, after = (units_of(each.resources) if each else {} for each in (old, new))
        for name in {**before, **after}:
            if (was := before.get(name, 0)) != (now := after.get(name, 0)):
                when, cause = this.cause(pool, name, peer, rose=now > was)
                self._record.add(
                    peer, (pool.name or pool.prefix, name), Entry(when or this.time, was, now, cause)
                )
