"""Named event queues, which carry events from probes to handlers."""

import asyncio
import logging
from collections.abc import Callable, Hashable
from typing import Any, Protocol, TypeVar

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, wait_fixed

from resourcereader.concurrency.backoff import BACKOFF
from resourcereader.concurrency.tasks import run_together
from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.model.events import Event

log = logging.getLogger(__name__)

DEFAULT_WORKERS = 30
HANDLER_SECONDS = 60


class Probe(Protocol):
    """A source of events. It runs once, however many queues it feeds."""

    @property
    def name(self) -> str: ...

    def refresh(self, config: Settings) -> None:
        """Called with the first valid configuration and each different one, after every handler's."""

    async def run(self) -> None:
        """Puts events on queues until cancelled. Started again if it raises."""


class Handler(Protocol):
    """Takes a queue's events. It never has two with one key at once; other order is not promised."""

    @property
    def name(self) -> str: ...

    @property
    def active(self) -> bool:
        """An inactive handler gets no events."""

    def refresh(self, config: Settings) -> None:
        """Called with the first valid configuration and each different one, whether active or not."""

    async def handle(self, event: Any) -> None:
        """If it raises, this handler alone gets the event again, or a later one with the same key."""


P = TypeVar("P", bound=Probe)
H = TypeVar("H", bound=Handler)


class EventQueue:
    """Each handler's deliveries are queued apart, so one that fails or is slow holds up no other."""

    def __init__(self, name: str, admits: Callable[[str], bool]) -> None:
        self.name = name
        self.workers = DEFAULT_WORKERS
        """May be changed until the agent starts."""
        self.probes: list[Probe] = []
        self.handlers: dict[str, Handler] = {}
        self.work = WorkQueue(name, self._deliver)
        self._admits = admits
        self._undelivered: dict[tuple[str, Hashable], Event] = {}

    def add_probe(self, probe: P) -> P:
        self.probes.append(probe)
        return probe

    def add_handler(self, handler: H) -> H:
        if handler.name in self.handlers:
            raise InputError(f"the queue {self.name} already has a handler called {handler.name}")
        if self._admits(handler.name):
            self.handlers[handler.name] = handler
        return handler

    def put(self, event: Event) -> None:
        for name in self.handlers:
            key = (name, event.key)
            self._undelivered[key] = _latest(event, self._undelivered.get(key))
            self.work.add(key)

    def discard(self, event_key: Hashable) -> None:
        """Ends the retries for something that no longer exists."""
        for name in self.handlers:
            self._undelivered.pop((name, event_key), None)

    async def _deliver(self, key: tuple[str, Hashable]) -> None:
        handler, event = self.handlers[key[0]], self._undelivered.get(key)
        if event is not None and handler.active:
            try:
                await asyncio.wait_for(handler.handle(event), HANDLER_SECONDS)
            except TimeoutError:
                raise UnavailableError("the handler timed out") from None
        if self._undelivered.get(key) is event:
            self._undelivered.pop(key, None)


def _latest(event: Any, missed: Event | None) -> Event:
    """An event type with a `superseding` method can carry over what the missed one would have told."""
    latest: Event = (
        event.superseding(missed) if missed is not None and hasattr(event, "superseding") else event
    )
    return latest


class EventQueues:
    """All the queues by name. It runs their workers and probes, and hands them new settings."""

    def __init__(self, admits: Callable[[str], bool] = lambda _: True) -> None:
        self.queues: dict[str, EventQueue] = {}
        self.offered: set[str] = set()
        """The names of all handlers, admitted or not."""
        self._admits = admits

    def _note_and_admit(self, handler: str) -> bool:
        self.offered.add(handler)
        return self._admits(handler)

    def queue(self, name: str) -> EventQueue:
        """Made on first use."""
        if name not in self.queues:
            self.queues[name] = EventQueue(name, self._note_and_admit)
        return self.queues[name]

    def refresh(self, config: Settings) -> None:
        handlers = {id(each): each for queue in self.queues.values() for each in queue.handlers.values()}
        parts: list[Handler | Probe] = [*handlers.values(), *self._probes()]
        for part in parts:
            try:
                part.refresh(config)
            except Exception:
                log.exception("%s did not take the new configuration", part.name)

    async def run(self) -> None:
        workers = (queue.work.run(queue.workers) for queue in self.queues.values())
        await run_together(*workers, *map(_keep_running, self._probes()))

    def _probes(self) -> list[Probe]:
        """A probe that feeds several queues still runs once."""
        return list({id(probe): probe for queue in self.queues.values() for probe in queue.probes}.values())


async def _keep_running(probe: Probe) -> None:
    def complain(state: RetryCallState) -> None:
        error = state.outcome.exception() if state.outcome else None
        log.error("the probe %s failed; starting it again", probe.name, exc_info=error)

    await AsyncRetrying(
        retry=retry_if_exception_type(Exception), wait=BACKOFF + wait_fixed(1), before_sleep=complain
    )(probe.run)
