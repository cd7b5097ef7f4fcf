"""The delay from an isolated change in the cluster to a subscriber's notification."""

import queue
import threading
import time
from collections.abc import Iterable
from contextlib import suppress

from benchmarks.report import Figure, percentiles_ms
from lab.cluster import PODS, ApiServer
from lab.objects import pod
from lab.server import Server
from resourcereader_clients import Client

SAMPLES = 300
# Longer than the interval at which notifications are merged.
_ISOLATION_SECONDS = 0.3


def notification_delay(api: ApiServer, server: Server) -> list[Figure]:
    """The event's time is when a second watch, made by this process, gets it."""
    version = api.call("GET", f"{PODS}?limit=1")["metadata"]["resourceVersion"]
    after_event, after_write = [], []
    with Client(server.address) as client:
        events = _arrival_times(api.watch(f"{PODS}?watch=1&resourceVersion={version}"))
        notifications = _arrival_times(client.subscribe())
        notifications.get(timeout=10)
        for number in range(SAMPLES):
            time.sleep(_ISOLATION_SECONDS)
            written_at = time.perf_counter()
            api.create(pod(f"isolated-{number}", {"cpu": "10m"}, on=f"node-{number % 10}"))
            notified_at = notifications.get(timeout=10)
            after_event.append(notified_at - events.get(timeout=10))
            after_write.append(notified_at - written_at)
    text, p99 = percentiles_ms(after_event)
    return [
        Figure("Watch event to notification", text, "20 ms at p99", met=p99 <= 20),
        Figure("Start of the API write to notification", percentiles_ms(after_write)[0]),
    ]


def _arrival_times(stream: Iterable[object]) -> queue.Queue[float]:
    times: queue.Queue[float] = queue.Queue()

    def drain() -> None:
        # The watch breaks when the API server is stopped.
        with suppress(OSError):
            for _ in stream:
                times.put(time.perf_counter())

    threading.Thread(target=drain, daemon=True).start()
    return times
