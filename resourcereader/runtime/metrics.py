"""Metrics that are read off running parts when Prometheus asks, so that those parts only count."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from prometheus_client import CollectorRegistry, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector

from resourcereader.concurrency.latency import BUCKET_SECONDS, Latencies
from resourcereader.concurrency.workqueue import WorkQueue
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.cache.informer import Informer

PREFIX = "resourcereader_"


class Collect(Collector):
    """Adapts a function to Prometheus' interface."""

    def __init__(self, collect: Callable[[], Iterable[Metric]]) -> None:
        self._collect = collect

    def collect(self) -> Iterable[Metric]:
        return self._collect()


def new_registry(*sources: Callable[[], Iterable[Metric]]) -> CollectorRegistry:
    """With the process's own metrics and its latencies."""
    registry = CollectorRegistry()
    for source in (*sources, _latency_metrics):
        registry.register(Collect(source))
    ProcessCollector(registry=registry)
    return registry


def family(name: str, description: str, labels: Sequence[str], rows: Iterable[tuple[Any, ...]]) -> Metric:
    """A counter if the name ends in `_total`, else a gauge. A row is its label values, then its figure."""
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    metric = kind(PREFIX + name, description, labels=labels)
    for *values, figure in rows:
        metric.add_metric(values, float(figure))
    return metric


def _latency_metrics() -> Iterator[Metric]:
    bounds = [*map(str, BUCKET_SECONDS), "+Inf"]
    for each in Latencies.made:
        metric = HistogramMetricFamily(PREFIX + each.name, each.description, labels=[each.label])
        for value, counts in each.counts.items():
            metric.add_metric(
                [value], list(zip(bounds, accumulate(counts), strict=True)), each.seconds[value]
            )
        yield metric


def informer_metrics(informers: Sequence[Informer[Any]]) -> Iterator[Metric]:
    now = asyncio.get_running_loop().time()
    table: dict[str, tuple[str, Callable[[Informer[Any]], float]]] = {
        "synced": ("1 once the first list is in.", lambda it: it.synced),
        "objects": ("Objects in the cache.", lambda it: len(it.objects)),
        "stale_seconds": (
            "Time out of touch; 0 while in touch.",
            lambda it: now - it.outage.since if it.outage else 0,
        ),
        "lists_total": ("Lists completed.", lambda it: it.lists),
        "events_total": ("Watch events received.", lambda it: it.events),
        "failures_total": ("Lists and watches that failed.", lambda it: it.failures),
        "unreadable_total": ("Objects passed over as unreadable.", lambda it: it.collection.unreadable),
    }
    for name, (description, figure) in table.items():
        rows = [(informer.name, figure(informer)) for informer in informers]
        yield family(f"informer_{name}", description, ["resource"], rows)


def queue_metrics(queues: Iterable[WorkQueue[Any]]) -> Iterator[Metric]:
    failures = [(queue.name, queue.failures) for queue in queues]
    yield family("queue_failures_total", "Work that failed and is retried.", ["queue"], failures)


def file_metrics(files: dict[str, WatchedFile[Any]]) -> Iterator[Metric]:
    """`files` is by role, such as `snapshot`."""
    refusals = [(role, file.refusals) for role, file in files.items()]
    in_force = [(role, file.in_force) for role, file in files.items()]
    yield family("file_reload_failures_total", "Versions of the file that were refused.", ["file"], refusals)
    yield family("file_in_force", "0 while the file on disk is a refused version.", ["file"], in_force)
