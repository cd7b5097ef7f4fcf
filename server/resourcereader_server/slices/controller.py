"""Grants slices, one at a time, from a list that is known to be current."""

import asyncio
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from typing import Any

from prometheus_client import Metric

from resourcereader.apis.liqo.grant_book import GrantBook
from resourcereader.apis.liqo.objects import SLICES, TENANTS, Grant, Slice
from resourcereader.concurrency.tasks import run_together
from resourcereader.concurrency.workqueue import RetryPolicy, WorkQueue
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.failures import StatusError
from resourcereader.kube.objects.namespaces import NAMESPACES
from resourcereader.model.changes import Change
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.offers import ResourceReader
from resourcereader.runtime.manager import Replica
from resourcereader.runtime.metrics import family, queue_metrics
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND
from resourcereader_server.offers.metrics import chain_metrics
from resourcereader_server.slices.decision import Rules, decide
from resourcereader_server.slices.offers import PeerOffers
from resourcereader_server.slices.record_keeper import RecordKeeper, credible_grants
from resourcereader_server.slices.status import STORAGE_CLASSES, Extras, status_patch
from resourcereader_server.slices.status_writer import StatusWriter, Write

# The amount in a denial moves with every pod, and each write is replicated to the consumer.
REWORD_SECONDS = 10
_LOOK_SECONDS = 1
_MOST_CONFLICTS = 3
_BETWEEN_ROUNDS_SECONDS = 0.1
_RETRY = RetryPolicy(base_seconds=0.2, cap_seconds=5)


class SliceController:
    """Its cache says only whether there is work. Each round decides from a fresh list."""

    def __init__(
        self,
        replica: Replica,
        chain: Chain,
        server: ResourceReader | None,
        *,
        class_name: str,
        rules: Rules,
        extras: Extras,
    ) -> None:
        self._replica, self._chain = replica, chain
        self._class_name, self._rules, self._extras = class_name, rules, extras
        self._offers = PeerOffers(chain, server)
        self._clock = asyncio.get_running_loop().time
        self._slices = Informer(replica.api, SLICES, on_change=self._note_arrivals)
        self._tenants = Informer(replica.api, TENANTS, on_change=self._look)
        self._storage = Informer(replica.api, STORAGE_CLASSES, on_change=self._look)
        self._namespaces = OptionalInformer(
            replica.api,
            NAMESPACES,
            without="checking whose a slice is",
            required=[self._slices],
            on_change=self._look,
        )
        self.informers: Sequence[Informer[Any]] = (
            self._slices,
            self._tenants,
            self._namespaces,
            *([self._storage] if extras.enable_storage else []),
        )
        self._work: WorkQueue[str] | None = None
        self._term_began = 0.0
        self._seen_at: dict[str, float] = {}
        """By UID. It orders slices whose timestamps, which are whole seconds, are the same."""
        self._keeper = RecordKeeper(replica, class_name)
        self._has_record = False
        self._writer = StatusWriter(replica, self._keeper)
        self._conflicts: Counter[str] = Counter()
        for reader in (chain.reader, server):
            if reader is not None:
                reader.register(self._look)

    async def lead(self) -> None:
        # Upstreams and the server keep their answers current themselves.
        IN_BACKGROUND.set(True)
        self._has_record = False
        self._work, self._term_began = WorkQueue("resourceslices", self._round, _RETRY), self._clock()
        try:
            await run_together(self._work.run(), self._look_now_and_then())
        finally:
            self._work = None

    def why_not_ready(self) -> str | None:
        return self._chain.monitor.unknown_because if self._chain.feed else None

    def metrics(self) -> Iterator[Metric]:
        states = Counter(dict.fromkeys(("Accepted", "Denied", "Pending"), 0))
        states.update(
            each.condition.get("status", "Pending") for each in self._ours(self._slices.objects.values())
        )
        yield family("slices", "Slices of this class.", ["state"], states.items())
        yield family(
            "slice_decisions_total", "Writes of a slice's status.", ["reason"], self._writer.reasons.items()
        )
        yield from queue_metrics([self._work] if self._work is not None else [])
        yield from chain_metrics(self._chain)

    def _note_arrivals(self, changes: Sequence[Change[Slice]]) -> None:
        for old, new in changes:
            if new is not None:
                self._seen_at.setdefault(new.uid, self._clock())
            elif old is not None:
                self._seen_at.pop(old.uid, None)
        self._look()

    def _look(self, _: object = None) -> None:
        if self._work is not None:
            self._work.add_unless_failing("round")

    async def _look_now_and_then(self) -> None:
        """Damping runs out with no event."""
        while True:
            self._look()
            await asyncio.sleep(_LOOK_SECONDS)

    async def _round(self, _: str) -> None:
        """The cache says only whether there is work. It may lack the latest grants, even our own."""
        if self.why_not_ready() is None:
            if not self._has_record:
                await self._open_record()
            cached = await self._book(self._slices.objects.values())
            if any(self._due(cached)) or self._keeper.record.grants.keys() - _holding(cached):
                self._writer.forget_all_but(listed := await self._list())
                book = await self._book(listed)
                self._keeper.keep_only(_holding(book))
                await self._keeper.save()
                await self._carry_out(book)
        await asyncio.sleep(_BETWEEN_ROUNDS_SECONDS)

    async def _open_record(self) -> None:
        if not await self._keeper.load():
            claimed = await self._book_of(await self._list())
            for uid, grant in credible_grants(claimed, self._chain.monitor.totals()).items():
                self._keeper.note(uid, grant)
            await self._keeper.save()
        self._has_record = True

    async def _list(self) -> list[Slice]:
        listed: list[Slice] = []
        await self._slices.collection.list(None, listed.append)
        return listed

    async def _carry_out(self, book: GrantBook) -> None:
        failure: ResourceReaderError | None = None
        for write in self._due(book):
            try:
                book.put(await self._writer.write(write))
            except ResourceReaderError as error:
                if self._keeps_its_turn(write.stored, error):
                    self._look()
                    return
                failure = error
                book.put(self._writer.as_it_may_be(write.stored))
        self._conflicts.clear()
        if failure:
            raise failure

    def _keeps_its_turn(self, stored: Slice, error: ResourceReaderError) -> bool:
        """A slice that has just changed goes before younger ones, but not one that never stops changing."""
        if not (isinstance(error, StatusError) and error.code in (HTTPStatus.CONFLICT, HTTPStatus.NOT_FOUND)):
            return False
        self._conflicts[stored.uid] += 1
        return self._conflicts[stored.uid] <= _MOST_CONFLICTS

    async def _book(self, slices: Iterable[Slice]) -> GrantBook:
        return await self._book_of(map(self._writer.as_it_may_be, map(self._keeper.record.believed, slices)))

    async def _book_of(self, slices: Iterable[Slice]) -> GrantBook:
        slices = sorted(
            (each.checked_against(self._namespaces.objects) for each in slices),
            key=lambda each: self._seen_at.get(each.uid, math.inf),
        )
        return GrantBook(
            self._class_name, slices, await self._offers.of({each.peer for each in self._ours(slices)})
        )

    def _ours(self, slices: Iterable[Slice]) -> Iterator[Slice]:
        return (each for each in slices if each.class_name == self._class_name)

    def _due(self, book: GrantBook) -> Iterator[Write]:
        """First what frees capacity, youngest first. Then the rest, oldest first. The book may change."""
        conditions = {"Drained": set[str](), "Cordoned": set[str]()}
        for tenant in self._tenants.objects.values():
            conditions.get(tenant.condition, set()).add(tenant.peer)
        holding = _holding(book)[::-1]
        for position, uid in enumerate([*holding, *book.slices]):
            stored = book.slices[uid]
            settled = self._clock() - (self._writer.written_at(stored) or self._term_began)
            tenant_is = next((name for name, peers in conditions.items() if stored.peer in peers), "Active")
            decision = decide(stored, book, self._rules, tenant=tenant_is, settled_seconds=settled)
            if decision is None or (
                position < len(holding) and not _only_frees(stored.grant, decision.grant)
            ):
                continue
            patch = status_patch(stored, decision, self._extras, self._storage.objects.values())
            write = Write(stored, decision, patch)
            is_unrecorded = decision.grant != stored.grant
            if is_unrecorded or (patch and not (settled < REWORD_SECONDS and write.only_rewords)):
                yield write


def _holding(book: GrantBook) -> list[str]:
    return [uid for uid, each in book.slices.items() if each.grant]


def _only_frees(old: Grant | None, new: Grant | None) -> bool:
    if old is None or new is None:
        return new is None
    return new.pool == old.pool and all(
        units <= old.amounts.get(name, 0) for name, units in new.amounts.items()
    )
