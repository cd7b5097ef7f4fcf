"""A cache of one kind of object, kept current by list and watch.

list --> watch --+-- ended on time, or the connection was lost --> watch from the last version
  ^              +-- any other failure --> back off, then the same
  +------------------ 410 Gone (after a back-off)
"""

import asyncio
import logging
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic

from resourcereader.concurrency.awake_clock import AwakeClock
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.collection import Collection, Update
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.cache.retries import Retries
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, ConnectionLostError, MissingKindError, StatusError
from resourcereader.model.changes import Change, Relist, T, changes_between
from resourcereader.model.errors import UnavailableError

log = logging.getLogger(__name__)

WATCH_SECONDS = 20
_ANY_VERSION = "0"
# A watch from an expired version is first accepted and then fails, so acceptance alone proves nothing.
_PROVEN_AFTER_SECONDS = 0.5
_SETUP_ERRORS = (AccessError, MissingKindError)


@dataclass(frozen=True, slots=True)
class Outage:
    since: float
    """On the event loop's clock."""
    cause: str
    is_of_access: bool = False


class Informer(Generic[T]):
    """Promises to `on_change`:

    - Changes come in order, in batches, and `objects` already shows the whole batch.
    - A list is one batch, so a half-built cache is never seen. Steps between two lists are lost.
    - An update that touches no kept field is not reported. A resync reports each object as `(it, it)`.
    - A name that comes back with another UID is a deletion and then an addition.
    - An update that cannot be read is never a deletion; see `Kind.if_unreadable`.

    `on_status` is called when `synced` or `outage` changes. A handler that raises ends `run`.
    Each watch is asked to end within `watch_seconds`, and one that outstays that is taken for dead.
    With `awake`, a connection lost while this process was paused is no outage, unless the next fails too.
    """

    def __init__(
        self,
        api: ApiClient,
        kind: Kind[T],
        *,
        on_change: Callable[[Sequence[Change[T]]], None],
        on_status: Callable[[], None] = lambda: None,
        resync_seconds: float | None = None,
        watch_seconds: int = WATCH_SECONDS,
        name: str = "",
        awake: AwakeClock | None = None,
    ) -> None:
        self.kind = kind
        self.name = name or kind.plural
        """For logs and metrics, which must tell two informers of one kind apart."""
        self._objects: dict[str, T] = {}
        self.collection = Collection(api, kind, known=self._objects)
        self.synced = False
        self.outage: Outage | None = None
        self.listed = 0
        """Objects received of the latest list, which may be under way."""
        self.lists = 0
        self.events = 0
        self.failures = 0
        self._on_change = on_change
        self._on_status = on_status
        self._resync_seconds = resync_seconds
        self._watch_seconds = watch_seconds
        self._version: str | None = _ANY_VERSION
        self._must_list = True
        self._went_silent = False
        self._retries = Retries()
        self._awake = awake or AwakeClock()
        self._paused_before_step = 0.0
        self._excused_since: float | None = None

    @property
    def objects(self) -> Mapping[str, T]:
        return self._objects

    @property
    def is_absent(self) -> bool:
        """Whether the process goes on without this kind, so that nothing should wait for it."""
        return False

    def is_out_for(self, seconds: float) -> bool:
        """Whether the present outage has lasted longer than that."""
        return self.outage is not None and self.outage.since < asyncio.get_running_loop().time() - seconds

    async def run(self, *, list_only: bool = False) -> None:
        """Raises only what `Retries` gives up on."""
        async with running(self._resync()):
            while not (list_only and self.synced):
                await self._retries.until_done(self._step)

    async def _step(self) -> None:
        self._paused_before_step = self._awake.paused_seconds
        try:
            await (self._list() if self._must_list else self._watch())
        except (UnavailableError, AccessError) as error:
            self._note_failure(error)
            raise

    async def _list(self) -> None:
        relist = Relist(self._objects)

        def receive(item: T) -> None:
            relist.receive(item)
            self.listed += 1

        self.listed = 0
        try:
            self._version = await self.collection.list(self._version, receive)
        except StatusError as error:
            if error.version_expired or error.version_unreached:
                self._version = None
            raise
        changes = relist.commit()
        self._must_list = False
        self.lists += 1
        self._report(changes)
        self._note_current()

    async def _watch(self) -> None:
        loop = asyncio.get_running_loop()
        # Jitter keeps the watches of many processes from restarting together.
        seconds = random.randint(-(-self._watch_seconds * 3 // 4), self._watch_seconds)
        # After silence, being accepted proves nothing. A watch that ends on time does, so it is short.
        doubted, seconds = self._went_silent, 1 if self._went_silent else seconds
        silence = seconds + max(1, self._watch_seconds / 4)
        proof: asyncio.TimerHandle | None = None
        try:
            async with self.collection.watch(
                self._version or "", seconds=seconds, silence_seconds=silence
            ) as watch:
                self._retries.has_watched = True
                proof = loop.call_later(
                    _PROVEN_AFTER_SECONDS, (lambda: None) if doubted else self._note_current
                )
                async for updates in watch:
                    self._apply(updates)
            if loop.time() < proof.when():
                raise ConnectionLostError("the API server closed the watch at once")
            self._note_current()
        except StatusError as error:
            self._must_list = (
                error.version_expired or error.version_unreached or isinstance(error, MissingKindError)
            )
            raise
        except ConnectionLostError as error:
            if proof is None or loop.time() < proof.when():
                raise
            self._note_failure(error)
        finally:
            if proof is not None:
                proof.cancel()

    def _apply(self, updates: Iterable[Update[T]]) -> None:
        changes: list[Change[T]] = []
        try:
            for event, new in updates:
                self._version = event.version or self._version
                if event.type == "BOOKMARK":
                    continue
                self.events += 1
                changes += changes_between(self._objects.pop(event.key, None), new)
                if new is not None:
                    self._objects[new.key] = new
        finally:
            # What came before an error in the same batch is in the cache, so handlers must hear of it.
            self._report(changes)

    def _report(self, changes: Sequence[Change[T]]) -> None:
        if changes:
            self._on_change(changes)

    async def _resync(self) -> None:
        while self._resync_seconds:
            await asyncio.sleep(self._resync_seconds)
            self._report([(item, item) for item in self._objects.values()])

    @property
    def may_be_refused(self) -> bool:
        """Whether it could still end for want of the right to watch."""
        return not self._retries.has_watched and (self.outage is None or self.outage.is_of_access)

    def _note_current(self) -> None:
        self._went_silent, self._excused_since = False, None
        if self.synced and self.outage is None:
            return
        log.info("%s are current: %d in the cache", self.name, len(self._objects))
        self.synced, self.outage = True, None
        self._on_status()

    def _note_failure(self, error: Exception) -> None:
        self.failures += 1
        silent = error.silent_seconds if isinstance(error, ConnectionLostError) else 0
        paused = self._awake.paused_seconds - self._paused_before_step
        began = self._excused_since or asyncio.get_running_loop().time() - max(silent, paused)
        if paused and isinstance(error, ConnectionLostError) and self._excused_since is None:
            self._excused_since = began
            return
        self._went_silent |= silent > 0
        if self.outage is not None and self.outage.cause == str(error):
            return
        self.outage = Outage(
            self.outage.since if self.outage else began, str(error), isinstance(error, AccessError)
        )
        if self._retries.has_watched or not isinstance(error, _SETUP_ERRORS):
            log.warning("%s: %s; trying again", self.name, error)
        self._on_status()
