"""An owner's throughput and round trip beside a borrower that saturates the link. It needs iperf3."""

import json
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from statistics import quantiles

from benchmarks.protected_node import BE, CASES, agent_on
from benchmarks.report import Figure
from lab.cgroups import KubeletTree
from lab.cluster import Cluster, Object
from lab.crds import install_node_slo_crd, put_node_slo
from lab.lending import batch, create_pod, running_pod
from lab.network import BORROWER, OWNER, REMOTE, Network
from lab.objects import node
from lab.processes import Process, free_port, wait_for

MEGABITS, SECONDS = 1000, 4
LEAST, MOST = 5, 40
_BOTH_WAYS = {
    f"{way}{key}": value
    for way in ("egress", "ingress")
    for key, value in (("Request", LEAST), ("Limit", MOST))
}
_SHARED: Object = {
    "systemStrategy": {"totalNetworkBandwidth": f"{MEGABITS}M"},
    "resourceQOSStrategy": {"beClass": {"networkQOS": {"enable": True, **_BOTH_WAYS}}},
}
_ECHO = """
import socket
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("", 7))
while True:
    own.sendto(*own.recvfrom(64))
"""
_PING = f"""
import random, socket, time
own, times = socket.socket(type=socket.SOCK_DGRAM), []
own.connect(("{REMOTE}", 7))
own.settimeout(0.1)
until = time.monotonic() + {SECONDS}
while time.monotonic() < until:
    time.sleep(random.uniform(0.001, 0.003))
    started = time.perf_counter()
    own.send(b"x")
    try:
        own.recv(64)
    except TimeoutError:
        pass
    times.append(1000 * (time.perf_counter() - started))
print(times)
"""


def run(folder: Path) -> Iterator[Figure]:
    with ExitStack() as stack:
        network = stack.enter_context(Network(folder, MEGABITS))
        stack.enter_context(network.entered("node"))
        cluster, tree = stack.enter_context(Cluster(folder)), stack.enter_context(KubeletTree(folder))
        install_node_slo_crd(cluster.api)
        cluster.api.create(node("a", {"cpu": "2", "memory": "1Ti"}))
        for made, address in (
            (running_pod("owner"), OWNER),
            (running_pod("b", batch(100), labels=BE), BORROWER),
        ):
            made["status"]["podIPs"] = [{"ip": address}]
            tree.make(create_pod(cluster, made))
        agent = stack.enter_context(agent_on(cluster, tree, folder))
        stack.enter_context(_start(network, folder, "remote", sys.executable, "-S", "-c", _ECHO))
        for way, flags in (("sending", ()), ("receiving", ("--reverse",))):
            found = {}
            for case in CASES:
                put_node_slo(cluster.api, "a", _SHARED if case == CASES[2] else {})
                time.sleep(2.5)
                with cluster.frozen():
                    found[case] = _measure(network, folder, flags, beside_borrower=case != CASES[0])
            yield from _figures(way, *(found[case] for case in CASES))
        yield Figure("Agent's peak memory", f"{agent.memory_mib():.0f} MiB")


def _figures(way: str, *cases: tuple[float, float, float]) -> Iterator[Figure]:
    rates, trips, (_, whole, share) = zip(*cases, strict=True)
    kept, slower = rates[2] / rates[0], trips[2] / trips[0]
    shown = ", ".join(f"{each:.0f}" for each in rates)
    yield Figure(f"Owner's throughput, {way}", f"{shown} Mbit/s: {kept:.1%}", "90%", met=kept >= 0.9)
    shown = ", ".join(f"{each:.3f}" for each in trips)
    yield Figure(
        f"Owner's round trip at p99, borrower {way}", f"{shown} ms: {slower:.2f}x", "2x", met=slower <= 2
    )
    # Both figures leave out the packets' headers.
    shown = f"{share:.0f} of {whole:.0f} Mbit/s: {share / whole:.1%}"
    yield Figure(
        f"Borrower beside a quiet owner, {way}", shown, f"{MOST}%", met=round(100 * share / whole) >= MOST
    )


def _measure(
    network: Network, folder: Path, flags: tuple[str, ...], *, beside_borrower: bool
) -> tuple[float, float, float]:
    """The owner's Mbit/s; and then, while it only pings, its p99 in ms and the borrower's Mbit/s."""
    hogs = ("borrower",) * beside_borrower
    with ExitStack() as stack:
        flows = [stack.enter_context(_flow(network, folder, each, flags)) for each in (*hogs, "owner")]
        rate = _megabits(flows[-1])
    with ExitStack() as stack:
        flows = [stack.enter_context(_flow(network, folder, each, flags)) for each in hogs]
        time.sleep(1)
        ping = stack.enter_context(_start(network, folder, "owner", sys.executable, "-S", "-c", _PING))
        ping.child.wait(60)
        return rate, quantiles(json.loads(ping.output), n=100)[98], sum(map(_megabits, flows))


@contextmanager
def _flow(network: Network, folder: Path, inside: str, flags: tuple[str, ...]) -> Iterator[Process]:
    port = f"--port={free_port()}"
    with _start(network, folder, "remote", "iperf3", "--server", "--forceflush", port) as server:
        wait_for(lambda: "listening" in server.output)
        words = ("--client", REMOTE, port, "--json", "--omit=1", f"--time={SECONDS}", *flags)
        streams = 4 if inside == "borrower" else 1
        with _start(network, folder, inside, "iperf3", *words, f"--parallel={streams}") as client:
            yield client


def _megabits(flow: Process) -> float:
    flow.child.wait(60)
    return float(json.loads(flow.output)["end"]["sum_received"]["bits_per_second"]) / 1e6


def _start(network: Network, folder: Path, inside: str, *words: str) -> Process:
    return Process(network.command(inside, *words), folder / f"{inside}-{secrets.token_hex(4)}.log")
