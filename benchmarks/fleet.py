"""One server with an agent on every node and 1,000 subscribers, each on a connection of its own."""

import asyncio
import random
import resource
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks import http2
from benchmarks.report import Figure, note
from lab.bulk import node_name
from lab.cluster import Cluster
from lab.lending import ACCOUNTS
from lab.server import Server
from lab.writes import writes_to
from resourcereader.concurrency.tasks import running
from resourcereader.model.reports import HEARTBEAT_SECONDS, TOKEN_AUDIENCE
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, NodeReport
from resourcereader_server.auth.token_review import DEFAULT_AGENT_ACCOUNT, REVIEWS_PER_SECOND

SUBSCRIBERS = 1000
CHANGES = 30
# Agents that have lost their server all try again within this time.
_RETURN_SECONDS = 5
# The offer counts a batch figure only where it exceeds what is free.
_WHOLE_NODE_MILLICORES, _WHOLE_NODE_BYTES = 64_000, 256 << 30
_BATCH_MEMORY = b"kubernetes.io/batch-memory"


class _Stream(asyncio.Protocol):
    def __init__(self, opening: bytes, on_message: Callable[[bytes], None]) -> None:
        self._opening, self._on_message = opening, on_message
        self._buffer = bytearray()
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.Transport)
        self.transport = transport
        transport.write(http2.OPENING + self._opening)

    def connection_lost(self, exc: Exception | None) -> None:
        self.ended.set_result(None)

    def data_received(self, data: bytes) -> None:
        self._buffer += data
        for kind, flags, _, payload in http2.take_frames(self._buffer):
            if kind == http2.DATA:
                self._on_message(payload)
            elif kind == http2.RESET or (kind == http2.HEADERS and flags & http2.END_STREAM):
                self.transport.abort()
            elif reply := http2.acknowledgement(kind, flags, payload):
                self.transport.write(reply)


class _Fleet:
    """All agents change only CPU, so a change of memory by the first can be told apart at each subscriber."""

    def __init__(self, port: int, tokens: Sequence[str]) -> None:
        self._port, self._tokens = port, tokens
        self._random = random.Random(0)
        self.streams: list[_Stream] = []
        self._agents: dict[int, _Stream] = {}
        self._first_nodes_bytes = _WHOLE_NODE_BYTES
        self._memory_seen: dict[int, bytes] = {}
        self._waiting: set[int] = set()
        self._all_told = asyncio.Event()

    async def agent(self, number: int) -> None:
        headers = http2.header_block("Publish", authorization=f"Bearer {self._tokens[number]}")
        millicores, pause = _WHOLE_NODE_MILLICORES, self._random.uniform(0, HEARTBEAT_SECONDS)
        while True:
            await asyncio.sleep(self._random.uniform(0, _RETURN_SECONDS))
            stream = self._agents[number] = await self._open(http2.call(1, headers), lambda _: None)
            while not stream.ended.done():
                self._report(number, millicores)
                await asyncio.wait([stream.ended], timeout=pause)
                pause = HEARTBEAT_SECONDS
                if self._random.random() < 0.1:
                    millicores = _WHOLE_NODE_MILLICORES - self._random.randrange(1000)

    async def subscribe(self, number: int) -> None:
        def note_offer(payload: bytes) -> None:
            start = payload.find(_BATCH_MEMORY) + len(_BATCH_MEMORY)
            seen = payload[start : start + 2 + payload[start + 1]]
            if self._memory_seen.get(number) != seen:
                self._memory_seen[number] = seen
                self._waiting.discard(number)
                if not self._waiting:
                    self._all_told.set()

        request = http2.message(1, ClusterIdentity(clusterID=f"peer-{number}").SerializeToString(), last=True)
        await self._open(http2.call(1, http2.header_block("WatchOffer")) + request, note_offer)

    async def seconds_to_tell_all(self) -> float:
        await asyncio.sleep(self._random.uniform(0.2, 1))
        self._waiting = set(range(SUBSCRIBERS))
        self._all_told.clear()
        self._first_nodes_bytes -= 1 << 20
        started = time.perf_counter()
        self._report(0, _WHOLE_NODE_MILLICORES)
        await asyncio.wait_for(self._all_told.wait(), 30)
        return time.perf_counter() - started

    def _report(self, number: int, millicores: int) -> None:
        report = NodeReport(
            node=node_name(number),
            made_at=time.time_ns(),
            batch_cpu_millicores=millicores,
            batch_memory_bytes=_WHOLE_NODE_BYTES if number else self._first_nodes_bytes,
        )
        self._agents[number].transport.write(http2.message(1, report.SerializeToString(), last=False))

    async def _open(self, opening: bytes, on_message: Callable[[bytes], None]) -> _Stream:
        loop = asyncio.get_running_loop()
        _, stream = await loop.create_connection(
            lambda: _Stream(opening, on_message), "127.0.0.1", self._port
        )
        self.streams.append(stream)
        return stream


def with_a_fleet(cluster: Cluster, folder: Path, nodes: int) -> Iterator[Figure]:
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    note(f"issuing {nodes:,} tokens")
    cluster.api.send("POST", ACCOUNTS, {"metadata": {"name": DEFAULT_AGENT_ACCOUNT}})

    def token(number: int) -> str:
        bound = {"kind": "Node", "apiVersion": "v1", "name": node_name(number)}
        request = {"spec": {"audiences": [TOKEN_AUDIENCE], "boundObjectRef": bound}}
        return str(
            cluster.api.call("POST", f"{ACCOUNTS}/{DEFAULT_AGENT_ACCOUNT}/token", request)["status"]["token"]
        )

    with ThreadPoolExecutor(4) as threads:
        tokens = list(threads.map(token, range(nodes)))
    with Server(folder, "--kubeconfig", cluster.kubeconfig) as server:
        server.wait_until_ready(300)
        yield from asyncio.run(_measure(cluster, server, tokens))


async def _measure(cluster: Cluster, server: Server, tokens: Sequence[str]) -> list[Figure]:
    fleet, reviews_before = _Fleet(server.port, tokens), writes_to(cluster.api, "tokenreviews")
    started, progress = time.perf_counter(), [(0.0, 0.0)]
    async with running(*map(fleet.agent, range(len(tokens)))):
        while progress[-1][1] < len(tokens) and progress[-1][0] < 120:
            await asyncio.sleep(1)
            lending = await asyncio.to_thread(server.metric, 'agents{state="lending"}')
            progress.append((time.perf_counter() - started, lending or 0))
        for number in range(SUBSCRIBERS):
            await fleet.subscribe(number)
        await asyncio.sleep(HEARTBEAT_SECONDS)
        cpu, began = server.cpu_seconds(), time.perf_counter()
        delays = [await fleet.seconds_to_tell_all() for _ in range(CHANGES)]
        share = (server.cpu_seconds() - cpu) / (time.perf_counter() - began)
    ended = sum(stream.ended.done() for stream in fleet.streams)
    for stream in fleet.streams:
        stream.transport.abort()
    reviews = writes_to(cluster.api, "tokenreviews") - reviews_before
    peak = max((after - before) / (end - start) for (start, before), (end, after) in pairwise(progress))
    paced = reviews == len(tokens) == progress[-1][1] and peak <= 1.2 * REVIEWS_PER_SECOND
    told = f"median {median(delays):.2f} s, worst {max(delays):.2f} s (n={CHANGES})"
    return [
        Figure(
            f"{len(tokens):,} agents returning to a new server",
            f"{progress[-1][0]:.0f} s, {reviews:,} reviews, at most {peak:.0f}/s, {ended} retries",
            "one each, paced",
            met=paced,
        ),
        Figure(f"A change reaching all {SUBSCRIBERS:,} subscribers", told, "0.4 s", met=max(delays) <= 0.4),
        Figure("The server's CPU meanwhile", f"{share:.0%} of a core", "40%", met=share <= 0.4),
        Figure(
            "The server's peak memory",
            f"{server.memory_mib():.0f} MiB",
            "300 MiB",
            met=server.memory_mib() <= 300,
        ),
    ]
