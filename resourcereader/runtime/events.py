"""Writes Kubernetes Events in the background."""

import logging
import time
from datetime import UTC, datetime
from http import HTTPStatus
from typing import NamedTuple

from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.text import printable

log = logging.getLogger(__name__)

MAX_WAITING = 1000
_MAX_MESSAGE = 1024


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
        self._waiting: dict[str, tuple[str, object]] = {}
        self._work = WorkQueue("events", self._send)

    async def run(self) -> None:
        await self._work.run()

    def record(self, subject: Subject, severity: str, reason: str, message: str) -> None:
        if len(self._waiting) >= MAX_WAITING:
            return
        name, now = (
            f"{subject.name[:200].rstrip('.-')}.{time.time_ns():x}",
            datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        )
        self._waiting[name] = (
            subject.namespace or "default",
            {
                "metadata": {"name": name},
                "involvedObject": subject._asdict(),
                "type": severity,
                "reason": reason,
                "message": printable(message)[:_MAX_MESSAGE],
                "source": self._source,
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            },
        )
        self._work.add(name)

    async def _send(self, name: str) -> None:
        namespace, event = self._waiting[name]
        try:
            await self._api.call(
                "POST", f"/api/v1/namespaces/{namespace}/events", event, needs="create events"
            )
        except (AccessError, StatusError) as error:
            if isinstance(error, StatusError) and error.code >= HTTPStatus.TOO_MANY_REQUESTS:
                raise
            log.warning("dropping the event %s: %s", name, error)
        del self._waiting[name]
