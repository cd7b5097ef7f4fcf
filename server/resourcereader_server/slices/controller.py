"""Grants slices, one at a time, from a list that is known to be current."""

import asyncio
import logging
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from prometheus_client import Metric

from resourcereader.changes import Change
from resourcereader.errors import ResourceReaderError
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.kube.informer import Informer
from resourcereader.kube.recorder import Subject
from resourcereader.metrics import family, queue_metrics
from resourcereader.reader import ResourceReader
from resourcereader.resources import quantities_of
from resourcereader.slices.book import GrantBook
from resourcereader.slices.objects import API, SLICES, TENANTS, Grant, Slice, resource_slice
from resourcereader.tasks import run_together, to_the_end
from resourcereader.workqueue import RetryPolicy, WorkQueue
from resourcereader_clients.chain import Chain
from resourcereader_clients.route import IN_BACKGROUND
from resourcereader_server.controlling import Replica
from resourcereader_server.metrics import chain_metrics
from resourcereader_server.slices.decision import Decision, Rules, decide
from resourcereader_server.slices.offers import PeerOffers
from resourcereader_server.slices.status import STORAGE_CLASSES, Extras, status_patch

log = logging.getLogger(__name__)

# The amount in a denial moves with every pod, and each write is replicated to the consumer.
REWORD_SECONDS = 10
_LOOK_SECONDS = 1
_BETWEEN_ROUNDS_SECONDS = 0.1
_RETRY = RetryPolicy(base_seconds=0.2, cap_seconds=5)


class SliceController:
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
        self.informers: Sequence[Informer[Any]] = (
            self._slices,
            self._tenants,
            *([self._storage] if extras.storage else []),
        )
        self._work: WorkQueue[str] | None = None
        self._term_began = 0.0
        self._seen_at: dict[str, float] = {}
        """By UID. It orders slices whose timestamps, which are whole seconds, are the same."""
        self._written_at: dict[str, float] = {}
        self._unsure: dict[tuple[str, str], Grant] = {}
        """Grants that may still land, by the slice's UID and the version that they were written over."""
        self._decisions: Counter[str] = Counter()
        for reader in (chain.reader, server):
            if reader is not None:
                reader.register(self._look)

    async def lead(self) -> None:
        # Upstreams and the server keep their answers current themselves.
        IN_BACKGROUND.set(True)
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
            "slice_decisions_total", "Writes of a slice's status.", ["reason"], self._decisions.items()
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
        if self.why_not_ready() is None and any(self._due(await self._book(self._slices.objects.values()))):
            listed: list[Slice] = []
            await self._slices.collection.list(None, listed.append)
            versions = {(each.uid, each.version) for each in listed}
            self._unsure = {key: grant for key, grant in self._unsure.items() if key in versions}
            self._written_at = {uid: self._written_at[uid] for uid, _ in versions if uid in self._written_at}
            await self._carry_out(await self._book(listed))
        await asyncio.sleep(_BETWEEN_ROUNDS_SECONDS)

    async def _carry_out(self, book: GrantBook) -> None:
        failure: ResourceReaderError | None = None
        for stored, decision, patch in self._due(book):
            try:
                book.put(await self._write(stored, decision, patch))
            except ResourceReaderError as error:
                if isinstance(error, StatusError) and error.code in (
                    HTTPStatus.CONFLICT,
                    HTTPStatus.NOT_FOUND,
                ):
                    # It has changed, and may still be owed its turn before younger ones.
                    self._look()
                    return
                failure = error
                book.put(self._as_it_may_be(stored))
        if failure:
            raise failure

    async def _book(self, slices: Iterable[Slice]) -> GrantBook:
        slices = sorted(
            map(self._as_it_may_be, slices), key=lambda each: self._seen_at.get(each.uid, math.inf)
        )
        return GrantBook(
            self._class_name, slices, await self._offers.of({each.peer for each in self._ours(slices)})
        )

    def _ours(self, slices: Iterable[Slice]) -> Iterator[Slice]:
        return (each for each in slices if each.class_name == self._class_name)

    def _as_it_may_be(self, stored: Slice) -> Slice:
        if (unsure := self._unsure.get((stored.uid, stored.version))) is None:
            return stored
        held = stored.grant.amounts if stored.grant and stored.grant.pool == unsure.pool else {}
        amounts = {
            name: max(unsure.amounts.get(name, 0), held.get(name, 0)) for name in {*held, *unsure.amounts}
        }
        return replace(stored, grant=replace(unsure, amounts=amounts))

    def _due(self, book: GrantBook) -> Iterator[tuple[Slice, Decision, dict[str, Any]]]:
        """First what frees capacity, youngest first. Then the rest, oldest first. The book may change."""
        conditions = {"Drained": set[str](), "Cordoned": set[str]()}
        for tenant in self._tenants.objects.values():
            conditions.get(tenant.condition, set()).add(tenant.peer)
        holding = [uid for uid, each in reversed(book.slices.items()) if each.grant]
        for position, uid in enumerate([*holding, *book.slices]):
            stored = book.slices[uid]
            settled = self._clock() - self._written_at.get(uid, self._term_began)
            tenant_is = next((name for name, peers in conditions.items() if stored.peer in peers), "Active")
            decision = decide(stored, book, self._rules, tenant=tenant_is, settled_seconds=settled)
            if decision is None or (
                position < len(holding) and not _only_frees(stored.grant, decision.grant)
            ):
                continue
            patch = status_patch(stored, decision, self._extras, self._storage.objects.values())
            if patch and not (settled < REWORD_SECONDS and _only_rewords(stored, decision, patch)):
                yield stored, decision, patch

    async def _write(self, stored: Slice, decision: Decision, patch: dict[str, Any]) -> Slice:
        namespace, _, name = stored.key.partition("/")
        path, attempt = (
            f"/apis/{API}/namespaces/{namespace}/resourceslices/{name}/status",
            (stored.uid, stored.version),
        )
        body = {"metadata": {"resourceVersion": stored.version}, "status": patch}
        self._replica.leadership.require()
        if first_attempt := (decision.grant and attempt not in self._unsure and decision.grant):
            self._unsure[attempt] = first_attempt
        try:
            # Seen through even on shutdown, or the next leader could list before it lands.
            reply = await to_the_end(
                self._replica.write("PATCH", path, body, needs="patch resourceslices/status")
            )
        except (AccessError, StatusError) as error:
            if first_attempt and getattr(error, "code", 0) < HTTPStatus.INTERNAL_SERVER_ERROR:
                del self._unsure[attempt]
            raise
        self._unsure.pop(attempt, None)
        self._written_at[stored.uid] = self._clock()
        self._decisions[decision.reason] += 1
        if not _only_rewords(stored, decision, patch):
            self._announce(Subject("ResourceSlice", namespace, name, stored.uid, API), decision)
        return resource_slice(reply)

    def _announce(self, subject: Subject, decision: Decision) -> None:
        amounts = quantities_of(decision.grant.amounts if decision.grant else {})
        holds = ", ".join(f"{name} {quantity}" for name, quantity in sorted(amounts.items()))
        message = f"{decision.message}. It holds {holds or 'nothing'}."
        log.info("%s/%s: %s: %s", subject.namespace, subject.name, decision.reason, message)
        severity = "Normal" if decision.grant and decision.reason != "EarlierGrantKept" else "Warning"
        self._replica.recorder.record(subject, severity, decision.reason, message)


def _only_frees(old: Grant | None, new: Grant | None) -> bool:
    if old is None or new is None:
        return new is None
    return new.pool == old.pool and all(
        units <= old.amounts.get(name, 0) for name, units in new.amounts.items()
    )


def _only_rewords(stored: Slice, decision: Decision, patch: dict[str, Any]) -> bool:
    """Whether nothing has changed but the amounts that are said to be available."""
    before, after = (
        re.sub(r"\S+ available", "", text) for text in (stored.condition.get("message", ""), decision.message)
    )
    return patch.keys() == {"conditions"} and (stored.condition.get("reason"), before) == (
        decision.reason,
        after,
    )
