"""Reads usage from Prometheus: sizes from kube-state-metrics, and use from node-exporter or cAdvisor."""

import math
import os
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import msgspec

from resourcereader.documents.files import naming_file, read_token
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.model.text import os_reason, quoted
from resourcereader.net.proxies import proxy_for
from resourcereader.net.tls import client_context
from resourcereader_agent.estimate.samples import Progress, Series, Usage

STEP_SECONDS = 300
# Far under the 11,000 points that Prometheus gives in one answer.
_CHUNK_SECONDS = 86_400
_CALL_SECONDS = 150
_NODE = "node, instance, kubernetes_io_hostname"
_BY = f"by ({_NODE})"
_CONTAINER = "namespace, pod, container, cpu"
_PODS = '{container!="",container!="POD"}'


def _total(series: str, of_each: str) -> str:
    """Two Prometheus replicas, or an exporter and its successor, may have scraped the same thing."""
    return f"sum {_BY} (max by ({_NODE}, {of_each}) ({series}))"


def _cores(series: str, of_each: str, form: str = "{}") -> str:
    """The second is for a node that is scraped too seldom for the first."""
    return " or ".join(
        _total(form.format(each), of_each) for each in (f"rate({series}[5m])", f"irate({series}[15m])")
    )


def _while_running(series: str, of_each: str) -> str:
    """cAdvisor stamps its own samples, so a container that has ended lingers for five minutes."""
    return (
        f"{_total(f'{series} and time() - timestamp({series}) < 70', of_each)} or {_total(series, of_each)}"
    )


_BUSY, _IDLE = ('node_cpu_seconds_total{mode!~"idle|iowait"}', 'node_cpu_seconds_total{mode="idle"}')
_SOURCES = {
    "node-exporter": (
        f"{_cores(_BUSY, 'cpu, mode')} or {_cores(_IDLE, 'cpu', '1 - {}')}",
        f"max {_BY} (node_memory_MemTotal_bytes - node_memory_MemAvailable_bytes)",
    ),
    "cAdvisor": (
        _cores('container_cpu_usage_seconds_total{id="/"}', "cpu"),
        f'max {_BY} (container_memory_working_set_bytes{{id="/"}})',
    ),
    "cAdvisor's containers, without the system's own use": (
        _cores(f"container_cpu_usage_seconds_total{_PODS}", _CONTAINER),
        _while_running(f"container_memory_working_set_bytes{_PODS}", _CONTAINER),
    ),
}
_SIZES = tuple(
    f'max by (node) (kube_node_status_allocatable{{resource="{name}"}})' for name in ("cpu", "memory")
)


class _Result(msgspec.Struct):
    metric: dict[str, str]
    values: list[tuple[float, str]] = []


_Points = dict[str, dict[int, float]]
"""By node, then by time."""


class _TooMuchError(UnavailableError):
    """A shorter range may work."""


@dataclass(frozen=True, kw_only=True)
class Prometheus:
    url: str
    token_file: str | None = None
    ca_file: str | None = None

    @property
    def shown(self) -> str:
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


async def read_prometheus(
    where: Prometheus, start: float, end: float, pool_label: str | None, progress: Progress
) -> Usage:
    first, last = math.ceil(start / STEP_SECONDS) * STEP_SECONDS, int(end)
    async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_CALL_SECONDS)) as session:
        reading, at, length = _Reading(where, session, pool_label), first, _CHUNK_SECONDS
        while at <= last:
            try:
                await reading.add_range(at, min(at + length - STEP_SECONDS, last))
            except _TooMuchError:
                if length == STEP_SECONDS:
                    raise
                length = max(1, length // STEP_SECONDS // 2) * STEP_SECONDS
            else:
                at += length
                progress((at - first) / (last + 1 - first))
    return reading.usage()


class _Reading:
    def __init__(self, where: Prometheus, session: aiohttp.ClientSession, pool_label: str | None) -> None:
        self._where, self._session = where, session
        self._headers = (
            {"Authorization": f"Bearer {read_token(where.token_file)}"} if where.token_file else {}
        )
        with naming_file(where.ca_file or ""):
            self._tls = client_context(Path(where.ca_file).read_bytes() if where.ca_file else None)
        self._pool_label = pool_label and "label_" + "".join(
            each if each.isalnum() else "_" for each in pool_label
        )
        self._series: dict[str, Series] = {}
        self._sources: set[str] = set()

    def usage(self) -> Usage:
        if not self._series:
            raise InputError(
                f"{self._where.shown} has no kube_node_status_allocatable in that time; "
                "it needs kube-state-metrics"
            )
        nodes = [each for _, each in sorted(self._series.items()) if each.numbers]
        if not nodes:
            raise InputError(
                f"{self._where.shown} has no usage of those nodes; it needs node-exporter or cAdvisor"
            )
        without = sorted(name for name, each in self._series.items() if not each.numbers)
        notes = (
            [f"Nodes with no usage are left out: {len(without)}, such as {without[0]}."] if without else []
        )
        if self._pool_label and not any(each.pool for each in nodes):
            notes.append(f"kube_node_labels has no {self._pool_label}; see --metric-labels-allowlist.")
        return Usage(nodes, f"{self._where.shown} ({'; '.join(sorted(self._sources))})", notes)

    async def add_range(self, start: int, end: int) -> None:
        """Adds nothing if it raises."""
        cores, sizes = [self._points(await self._query(each, start, end), {}) for each in _SIZES]
        if not cores:
            return
        names = await self._other_names(cores, start, end)
        used: dict[str, tuple[str, dict[int, float], dict[int, float]]] = {}
        for source, queries in _SOURCES.items():
            if cores.keys() - used.keys():
                cpu, memory = [self._points(await self._query(each, start, end), names) for each in queries]
                used = {
                    node: (source, cpu[node], memory[node])
                    for node in cpu.keys() & memory.keys() & cores.keys()
                } | used
        pools = (
            await self._query(f"max by (node, {self._pool_label}) (kube_node_labels)", start, end)
            if self._pool_label
            else ()
        )
        for node in cores:
            self._series.setdefault(node, Series(node))
        for each in pools:
            if series := self._series.get(each.metric.get("node", "")):
                series.pool = each.metric.get(self._pool_label or "", "")
        for node, (source, cpu_used, memory_used) in used.items():
            self._sources.add(source)
            size = sizes.get(node, {})
            for time in sorted(cores[node].keys() & size.keys() & cpu_used.keys() & memory_used.keys()):
                amounts = (1000 * cores[node][time], 1000 * cpu_used[time], size[time], memory_used[time])
                self._series[node].numbers.extend((time, *(max(0, round(each)) for each in amounts)))

    async def _other_names(self, nodes: _Points, start: int, end: int) -> dict[str, str]:
        """node-exporter often knows a node only by its address, or by its host's name."""
        names = {node.partition(".")[0]: node for node in nodes} | {node: node for node in nodes}
        for each in await self._query("max by (node, internal_ip) (kube_node_info)", start, end):
            names[each.metric.get("internal_ip", "")] = each.metric.get("node", "")
        for each in await self._query("max by (instance, nodename) (node_uname_info)", start, end):
            if node := names.get(each.metric.get("nodename", "")):
                names[each.metric.get("instance", "")] = node
        return {name: node for name, node in names.items() if name}

    def _points(self, results: list[_Result], names: Mapping[str, str]) -> _Points:
        points: _Points = defaultdict(dict)
        for each in results:
            node, instance = each.metric.get("node", ""), each.metric.get("instance", "")
            host = instance.rpartition(":")[0].strip("[]")
            candidates = (node, each.metric.get("kubernetes_io_hostname", ""), instance, host)
            if name := next(filter(None, map(names.get, candidates)), node):
                points[name] |= {
                    int(time): value for time, text in each.values if abs(value := float(text)) < 1e15
                }
        return dict(points)

    async def _query(self, query: str, start: int, end: int) -> list[_Result]:
        url, shown = (
            f"{self._where.url.rstrip('/').removesuffix('/api/v1')}/api/v1/query_range",
            self._where.shown,
        )
        form = {"query": query, "start": str(start), "end": str(end), "step": str(STEP_SECONDS)}
        try:
            proxy = proxy_for(url, os.environ)
            async with self._session.get(
                url, params=form, headers=self._headers, ssl=self._tls, proxy=proxy
            ) as response:
                body = await response.read()
        except TimeoutError:
            raise _TooMuchError(f"{shown} gave no answer in {_CALL_SECONDS} s") from None
        except (aiohttp.ClientError, ValueError) as error:
            cause = os_reason(error.os_error) if type(error) is aiohttp.ClientConnectorError else error
            raise UnavailableError(f"cannot reach Prometheus at {shown}: {cause}") from None
        if response.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
            raise InputError(f"{shown} answered {response.status}; give a bearer token with --token-file")
        try:
            answer: Any = msgspec.json.decode(body)
            if answer["status"] == "success":
                return msgspec.convert(answer["data"]["result"], list[_Result])
            kind = _TooMuchError if answer.get("errorType") in ("execution", "timeout") else UnavailableError
            raise kind(f"{shown} refused a query: {quoted(str(answer.get('error')), 200)}")
        except (msgspec.DecodeError, LookupError, TypeError):
            raise UnavailableError(
                f"{shown} answered {response.status}, and not as Prometheus does"
            ) from None
