"""Writes Kubernetes Events in the background."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any, NamedTuple

from resourcereader.concurrency.tasks import running
from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.text import printable

log = logging.getLogger(__name__)

MAX_WAITING = 1000
_MAX_MESSAGE = 1024
_FLUSH_SECONDS = 2


class Subject(NamedTuple):
    kind: str
    namespace: str
    name: str
    uid: str
    apiVersion: str = "v1"  # noqa: N815 (as on the wire)


class Recorder:
    """Events wait out an outage, up to a limit. One that the API server refuses is logged and dropped."""

    def __init__(self, api: ApiClient, *, component: str, host: str) -> None:
        self._api = api
        self._source = {"component": component, "host": host}
        self._waiting: dict[str, dict[str, Any]] = {}
        self._series: dict[tuple[Subject, str], tuple[str, int]] = {}
        self._work = WorkQueue("events", self._send)

    @asynccontextmanager
    async def sending(self) -> AsyncIterator[None]:
        """Sends for as long as the block lasts, and then gives what still waits a moment to go out."""
        async with running(self._work.run()):
            yield
            with suppress(TimeoutError):
                async with asyncio.timeout(_FLUSH_SECONDS):
                    while self._waiting:  # noqa: ASYNC110
                        await asyncio.sleep(0.02)

    def record(self, subject: Subject, severity: str, reason: str, message: str) -> None:
        if len(self._waiting) >= MAX_WAITING:
            return
        name, count = self._name_and_count(subject, reason)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._waiting[name] = {
            "metadata": {"name": name, "namespace": subject.namespace or "default"},
            "involvedObject": subject._asdict(),
            "type": severity,
            "reason": reason,
            "message": printable(message)[:_MAX_MESSAGE],
            "source": self._source,
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": count,
        }
        self._work.add(name)

    def _name_and_count(self, subject: Subject, reason: str) -> tuple[str, int]:
        """A pod has one Event for each reason, which is counted up."""
        fresh = f"{subject.name[:200].rstrip('.-')}.{time.time_ns():x}"
        name, count = self._series.pop((subject, reason), (fresh, 0))
        if subject.kind == "Pod":
            self._series[subject, reason] = name, count + 1
        if len(self._series) > MAX_WAITING:
            del self._series[next(iter(self._series))]
        return name, count + 1

    async def _send(self, name: str) -> None:
        if (event := self._waiting.get(name)) is None:
            return
        try:
            await self._write(name, event)
        except (AccessError, StatusError) as error:
            if isinstance(error, StatusError) and error.code >= HTTPStatus.TOO_MANY_REQUESTS:
                raise
            log.warning("dropping the event %s: %s", name, error)
        if self._waiting[name] is event:
            del self._waiting[name]

    async def _write(self, name: str, event: dict[str, Any]) -> None:
        path = f"/api/v1/namespaces/{event['metadata']['namespace']}/events"
        try:
            await self._api.call("POST", path, event, needs="create events")
        except StatusError as error:
            if error.code != HTTPStatus.CONFLICT or event["count"] == 1:
                raise
            news = {key: event[key] for key in ("message", "lastTimestamp", "count")}
            await self._api.call("PATCH", f"{path}/{name}", news, needs="patch events")
