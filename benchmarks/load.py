"""Inputs at the documented limits, and how long a read waits meanwhile."""

import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import grpc

from benchmarks.large_inputs import POOLS, large_cluster, large_policy, save, write_dump
from benchmarks.report import Figure, cost_of, note
from lab.cluster import Cluster, Object
from lab.objects import node, pod
from lab.processes import wait_for
from lab.server import COMMAND, Server
from resourcereader import Offer
from resourcereader.model.reports import AGENT_LABEL, Report
from resourcereader.model.resources import BATCH_CPU
from resourcereader.wire.advice_pb2 import ExplainRequest, FitRequest
from resourcereader.wire.offers import offer_from_wire
from resourcereader.wire.reports import report_to_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, PoolResourceList
from resourcereader_clients import Client

LONGEST_READ_SECONDS = 1
CALLERS = 64


def run(folder: Path) -> Iterator[Figure]:
    for part in (_dividing, _heavy_calls, _reloads, _dump, _pauses):
        note(part.__name__.strip("_").replace("_", " "))
        yield from part(folder)


def _method(kind: Callable[[str], Any], name: str) -> Any:
    """It takes and gives bytes."""
    return kind(f"/resource_reader/{name}")


def _millicores(offer: Offer, resource: str = "cpu") -> int:
    return int(
        sum(pool.resources[resource].value for pool in offer.pools) * (1000 if resource == "cpu" else 1)
    )


@contextmanager
def _reading(
    server: Server, peer: str = "peer-0", resource: str = "cpu"
) -> Iterator[list[tuple[float, int]]]:
    """Twenty times a second. Gives each read's time and its total, which is -1 for a failure."""
    reads: list[tuple[float, int]] = []
    stop = threading.Event()

    def keep_reading() -> None:
        while not stop.wait(0.05):
            began = time.perf_counter()
            try:
                offer = offer_from_wire(PoolResourceList.FromString(call(request, timeout=60)))
                reads.append((time.perf_counter() - began, _millicores(offer, resource)))
            except grpc.RpcError:
                reads.append((time.perf_counter() - began, -1))

    request = ClusterIdentity(clusterID=peer).SerializeToString()
    with grpc.insecure_channel(server.address) as channel, ThreadPoolExecutor(1) as thread:
        call = _method(channel.unary_unary, "ReadResources")
        done = thread.submit(keep_reading)
        try:
            yield reads
        finally:
            stop.set()
            done.result()


def _waits(name: str, reads: list[tuple[float, int]], right: set[int], more: str = "") -> Figure:
    longest, wrong = max(seconds for seconds, _ in reads), sum(total not in right for _, total in reads)
    measured = f"longest read {longest:.2f} s; {wrong} of {len(reads)} wrong{more}"
    return Figure(name, measured, f"{LONGEST_READ_SECONDS} s", longest < LONGEST_READ_SECONDS and not wrong)


def _dividing(folder: Path) -> Iterator[Figure]:
    for pools, peers, is_even in ((171, 200, True), (POOLS, 1024, True), (POOLS, 1024, False)):
        policy: Object = large_policy(pools, peers) | {"divide": True}
        for number, peer in enumerate(() if is_even else policy["peers"], start=1):
            peer["max"] = {"pods": 1000 + number}
        cluster = large_cluster(nodes=pools, pools=pools, pods=0, cores=peers)
        flags = ("--snapshot", save(folder / "c.json", cluster), "--policy", save(folder / "p.json", policy))
        name = f"Dividing {pools} pools among {peers:,} {'like' if is_even else 'unlike'} peers"
        with Server(folder, *flags) as server, Client(server.address, timeout=60) as client:
            totals = {_millicores(client.read(f"peer-{number}")) for number in (peers - 1, peers // 2, 0)}
            seconds = server.cpu_seconds()
            yield Figure(
                name,
                f"three are answered by {seconds:.1f} CPU s",
                "6 s",
                seconds < 6 and totals == {1000 * pools},
            )
            with _reading(server) as reads:
                time.sleep(5)
            yield _waits("  and after that", reads, totals)


def _heavy_calls(folder: Path) -> Iterator[Figure]:
    unlike = [
        {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": [f"node-{n}"]} for n in range(128)
    ]
    terms = [{"matchExpressions": unlike[start::4]} for start in range(4)]
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}
    }
    requests = {
        "Fit": FitRequest(workload=json.dumps(pod("p", {"cpu": "1"}, on=None, affinity=affinity))),
        "Explain": ExplainRequest(nodes=True),
    }
    with Server(
        folder, "--snapshot", save(folder / "c.json", large_cluster()), "--insecure-explain"
    ) as server:
        server.wait_until_ready()
        for method, request in requests.items():
            call = partial(
                _call_until, time.monotonic() + 15, server.address, method, request.SerializeToString()
            )
            with _reading(server) as reads, ThreadPoolExecutor(CALLERS) as callers:
                answered = sum(each.result() for each in [callers.submit(call) for _ in range(CALLERS)])
            right = {5000 * 32_000 - 1000} if answered else set()
            yield _waits(f"{CALLERS} callers of a heavy {method}", reads, right, f"; {answered} answered")


def _call_until(deadline: float, address: str, method: str, request: bytes) -> int:
    answered = 0
    with grpc.insecure_channel(address, [("grpc.max_receive_message_length", -1)]) as channel:
        while time.monotonic() < deadline:
            with suppress(grpc.RpcError):
                answered += bool(_method(channel.unary_unary, method)(request, timeout=30))
    return answered


def _reloads(folder: Path) -> Iterator[Figure]:
    policy = large_policy(POOLS, 200)
    reversed_policy = policy | {"pools": policy["pools"][::-1], "share": 50}
    changed = large_cluster(pods=100_000, cores=64, request="200m")
    cases: tuple[tuple[str, int, str, Object, int], ...] = (
        ("A new policy of 256 pools", 10, "p.json", reversed_policy, (160_000_000 - 1000) // 2),
        ("A new snapshot of 100,000 pods", 100_000, "c.json", changed, 320_000_000 - 20_000_000),
    )
    for name, pods, file, content, after in cases:
        flags = (
            "--snapshot",
            save(folder / "c.json", large_cluster(pods=pods)),
            "--policy",
            save(folder / "p.json", policy),
        )
        ready = save(folder / "next.json", content)
        with Server(folder, *flags) as server:
            server.wait_until_ready(120)
            time.sleep(3)
            with _reading(server) as reads:
                ready.replace(folder / file)
                wait_for(partial(_has_read, reads, after), seconds=120)
                time.sleep(3)
        yield _waits(name, reads, {160_000_000 - 100 * pods, after})


def _has_read(reads: list[tuple[float, int]], total: int) -> bool:
    return bool(reads) and reads[-1][1] == total


def _dump(folder: Path) -> Iterator[Figure]:
    read, path = (*COMMAND, "read", "--snapshot"), folder / "dump.json"
    start_up, _ = cost_of(*read, save(folder / "c.json", large_cluster(nodes=2)))
    write_dump(path, last_note="ok")
    plain, _ = cost_of(sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", path)
    seconds, mib = cost_of(*read, path)
    measured = f"{seconds:.1f} CPU s; json.load {plain:.1f}, start-up {start_up:.1f}"
    yield Figure(
        f"A dump of {path.stat().st_size >> 20} MiB",
        measured,
        "twice json.load",
        seconds <= 2 * plain + start_up,
    )
    write_dump(path, last_note="\N{ROCKET}")
    _, wide = cost_of(*read, path)
    yield Figure("  with one emoji in it", f"{wide:.0f} MiB against {mib:.0f}", "1.2x", wide <= 1.2 * mib)
    path.unlink()


def _after_a_pause(name: str, server: Server, seconds: int, resource: str, right: int) -> Figure:
    server.child.send_signal(signal.SIGSTOP)
    time.sleep(seconds)
    server.child.send_signal(signal.SIGCONT)
    with _reading(server, resource=resource) as reads:
        time.sleep(6)
    return _waits(name, reads, {right})


def _pauses(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster:
        cluster.api.create(node())
        with Server(folder, "--kubeconfig", cluster.kubeconfig, "--max-staleness", 2) as server:
            server.wait_until_ready()
            time.sleep(2)
            yield _after_a_pause("Stopped for 5 s, with a staleness of 2", server, 5, "cpu", 8000)
    full = {"kind": "List", "items": [node(labels={AGENT_LABEL: "true"}), pod("owner", {"cpu": "8"})]}
    with Server(folder, "--snapshot", save(folder / "c.json", full), "--insecure-publish") as server:
        server.wait_until_ready()
        with _reporting(server.address):
            time.sleep(2)
            yield _after_a_pause("Stopped for 33 s, while an agent reports", server, 33, BATCH_CPU, 2000)


@contextmanager
def _reporting(address: str) -> Iterator[None]:
    """Each second, with a new stream a second after one ends."""
    stop = threading.Event()

    def reports() -> Iterator[bytes]:
        while not stop.is_set():
            yield report_to_wire(
                Report(
                    node="a",
                    millicores=2000,
                    memory_bytes=0,
                    under_pressure=False,
                    made_at=time.time_ns(),
                )
            ).SerializeToString()
            time.sleep(1)

    def publish() -> None:
        with grpc.insecure_channel(address) as channel:
            while not stop.is_set():
                with suppress(grpc.RpcError):
                    _method(channel.stream_unary, "Publish")(reports())
                time.sleep(1)

    with ThreadPoolExecutor(1) as thread:
        thread.submit(publish)
        try:
            yield
        finally:
            stop.set()
