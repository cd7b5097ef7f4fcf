"""The server under events and relists, from a real API server's recorded bytes."""

import json
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from benchmarks.read_load import read_latencies
from benchmarks.report import Figure, note, percentiles_ms, stolen_ms
from benchmarks.workload import PEERS
from lab.processes import Process, free_port, wait_for
from lab.server import Server

SECONDS = 20
RELISTS = 3
_EVENTS = 'informer_events_total{resource="pods"}'
_PEERS = [f"peer-{number}" for number in range(PEERS)]


@contextmanager
def replaying(recording: Path) -> Iterator[tuple[Path, Callable[[str], object]]]:
    """Gives a kubeconfig, and a way to steer the replay."""
    port = free_port()
    url, kubeconfig = f"http://127.0.0.1:{port}", recording / "kubeconfig"
    contexts = [{"name": "x", "context": {"cluster": "x"}}]
    clusters = [{"name": "x", "cluster": {"server": url}}]
    kubeconfig.write_text(json.dumps({"current-context": "x", "contexts": contexts, "clusters": clusters}))
    command = [sys.executable, "-m", "benchmarks.replay", str(recording), str(port)]
    with Process(command, recording / f"replay-{port}.log") as replay, requests.Session() as session:
        session.trust_env = False
        wait_for(lambda: "serving" in replay.output)
        yield kubeconfig, lambda path: session.post(url + path, timeout=10)


def under_churn(recording: Path) -> Iterator[Figure]:
    with (
        replaying(recording) as (kubeconfig, control),
        Server(recording, "--kubeconfig", kubeconfig) as server,
    ):
        server.wait_until_ready(120)
        yield from _measure(server, control)


def _measure(server: Server, control: Callable[[str], object]) -> Iterator[Figure]:
    yield _latency("ReadResources with no events", _reads(server, _for(5)), target=False)
    control("/pace/1000")
    before = server.metric(_EVENTS) or 0
    latencies = _reads(server, _for(SECONDS))
    yield _latency(
        f"ReadResources at {((server.metric(_EVENTS) or 0) - before) / SECONDS:,.0f} events/s", latencies
    )

    control("/pace/0")
    latencies = []
    for _ in range(RELISTS):
        relisting = _until_current_again(server)
        control("/expire")
        latencies += _reads(server, relisting)
        time.sleep(1)
    yield _latency("ReadResources during a relist", latencies)

    threads = [int(each.name) for each in Path(f"/proc/{server.child.pid}/task").iterdir()]
    for thread in threads:
        os.sched_setaffinity(thread, {max(os.sched_getaffinity(0))})
    control("/pace/max")
    before, started = server.metric(_EVENTS) or 0, time.perf_counter()
    time.sleep(SECONDS)
    rate = ((server.metric(_EVENTS) or 0) - before) / (time.perf_counter() - started)
    yield Figure("Watch events on one core", f"{rate:,.0f}/s", "10,000/s", met=rate >= 10_000)
    peak = server.memory_mib()
    yield Figure("Peak memory through events and relists", f"{peak:.0f} MiB", "200 MiB", met=peak <= 200)


def _reads(server: Server, going_on: Callable[[], bool]) -> list[float]:
    stolen_before = stolen_ms()
    latencies = list(read_latencies(server.port, _PEERS, going_on))
    note(f"{percentiles_ms(latencies)[0]}; the hypervisor took {stolen_ms() - stolen_before} ms")
    return latencies


def _until_current_again(server: Server) -> Callable[[], bool]:
    before = server.output.count("pods are current")
    return lambda: server.output.count("pods are current") == before


def _for(seconds: float) -> Callable[[], bool]:
    ends = time.perf_counter() + seconds
    return lambda: time.perf_counter() < ends


def _latency(name: str, latencies: list[float], *, target: bool = True) -> Figure:
    text, p99 = percentiles_ms(latencies)
    return Figure(name, text, "10 ms at p99" if target else "", met=p99 <= 10 or not target)
