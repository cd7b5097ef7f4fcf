"""Writes decisions, tells of them, and remembers the grants whose fate is unknown."""

import asyncio
import logging
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from http import HTTPStatus
from typing import Any, NamedTuple

from resourcereader.apis.liqo.objects import API, Grant, Slice, resource_slice
from resourcereader.concurrency.tasks import to_the_end
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.resources import quantities_of
from resourcereader.runtime.events import Subject
from resourcereader.runtime.manager import Replica
from resourcereader_server.slices.decision import Decision
from resourcereader_server.slices.record_keeper import RecordKeeper

log = logging.getLogger(__name__)


class Write(NamedTuple):
    stored: Slice
    decision: Decision
    patch: dict[str, Any]

    @property
    def only_rewords(self) -> bool:
        """Whether nothing has changed but the amounts that are said to be available."""
        before, after = self.stored.condition, self.decision
        gists = {re.sub(r"\S+ available", "", text) for text in (before.get("message", ""), after.message)}
        return (
            self.patch.keys() == {"conditions"} and before.get("reason") == after.reason and len(gists) == 1
        )


class StatusWriter:
    """Records first. A write whose outcome is unknown counts as granted until the slice changes."""

    def __init__(self, replica: Replica, keeper: RecordKeeper) -> None:
        self._keeper = keeper
        self.reasons: Counter[str] = Counter()
        self._replica = replica
        self._clock = asyncio.get_running_loop().time
        self._written_at: dict[str, float] = {}
        self._unsure: dict[tuple[str, str], Grant] = {}
        """Grants that may still land, by the slice's UID and the version that they were written over."""

    def written_at(self, stored: Slice) -> float | None:
        return self._written_at.get(stored.uid)

    def as_it_may_be(self, stored: Slice) -> Slice:
        if (unsure := self._unsure.get((stored.uid, stored.version))) is None:
            return stored
        amounts = dict(stored.grant.amounts if stored.grant and stored.grant.pool == unsure.pool else {})
        amounts |= {name: max(units, amounts.get(name, 0)) for name, units in unsure.amounts.items()}
        return replace(stored, grant=replace(unsure, amounts=amounts))

    def forget_all_but(self, current: Iterable[Slice]) -> None:
        """A write cannot land on a slice that has changed or gone."""
        versions = {(each.uid, each.version) for each in current}
        self._unsure = {key: grant for key, grant in self._unsure.items() if key in versions}
        self._written_at = {uid: self._written_at[uid] for uid, _ in versions if uid in self._written_at}

    async def write(self, write: Write) -> Slice:
        stored, decision, patch = write
        namespace, _, name = stored.key.partition("/")
        path = f"/apis/{API}/namespaces/{namespace}/resourceslices/{name}/status"
        body = {"metadata": {"resourceVersion": stored.version}, "status": patch}
        attempt = (stored.uid, stored.version)
        self._replica.leadership.require()
        was_unsure = attempt in self._unsure
        if decision.grant:
            self._unsure.setdefault(attempt, decision.grant)
        try:
            self._keeper.note(stored.uid, decision.grant)
            await self._keeper.save()
            # Seen through even on shutdown, or the next leader could list before it lands.
            reply = await to_the_end(
                self._replica.write("PATCH", path, body, needs="patch resourceslices/status")
            )
        except (AccessError, StatusError) as error:
            if not was_unsure and getattr(error, "code", 0) < HTTPStatus.INTERNAL_SERVER_ERROR:
                self._unsure.pop(attempt, None)
                self._keeper.note(stored.uid, stored.grant)
            raise
        self._unsure.pop(attempt, None)
        self._written_at[stored.uid] = self._clock()
        self.reasons[decision.reason] += 1
        if not write.only_rewords:
            self._announce(Subject("ResourceSlice", namespace, name, stored.uid, API), decision)
        return replace(self._keeper.record.believed(resource_slice(reply)), is_impostor=stored.is_impostor)

    def _announce(self, subject: Subject, decision: Decision) -> None:
        amounts = quantities_of(decision.grant.amounts if decision.grant else {})
        holds = ", ".join(f"{name} {quantity}" for name, quantity in sorted(amounts.items()))
        message = f"{decision.message}. It holds {holds or 'nothing'}."
        log.info("%s/%s: %s: %s", subject.namespace, subject.name, decision.reason, message)
        severity = "Normal" if decision.grant and decision.reason != "EarlierGrantKept" else "Warning"
        self._replica.recorder.record(subject, severity, decision.reason, message)
