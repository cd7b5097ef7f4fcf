"""The agent on a node of 110 pods in real cgroups, with a real API server, server and subscriber."""

import queue
import threading
import time
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from statistics import median

from benchmarks.report import Figure, note
from lab.cgroups import KubeletTree
from lab.cluster import Cluster, Object
from lab.lending import RUNNING, agent_token, borrower, create_pod, lending_node
from lab.objects import pod
from lab.server import Daemon, Server
from resourcereader.model.resources import BATCH_CPU
from resourcereader_clients import Client

PODS = 110
BORROWERS = 30
STEPS = 8
QUIET_SECONDS = 60
# Of 4 cores, 2400m are lent when idle and 1800m with one busy. Reports have a dead band of 5%.
_CUT_OFFER = 1890
Offers = queue.Queue[tuple[float, Fraction]]


def run(folder: Path) -> Iterator[Figure]:
    with Cluster(folder) as cluster, KubeletTree(folder) as tree:
        note(f"starting {PODS} pods")
        cluster.api.create(lending_node("4", "1Ti"))
        owner = create_pod(cluster, pod("owner", {"cpu": "4", "memory": "1Ti"}, status=RUNNING))
        token = agent_token(cluster, folder, "a")
        tree.run(owner)
        for number in range(PODS - 2):
            made = borrower(f"p{number}") if number < BORROWERS else pod(f"p{number}", status=RUNNING)
            tree.run(create_pod(cluster, made))
        shared = ("--kubeconfig", cluster.kubeconfig)
        with Server(folder, *shared) as server, Client(server.address) as client:
            flags = (
                "--node-name",
                "a",
                "--server",
                server.address,
                "--token-file",
                token,
                "--host-root",
                tree.host_root,
                "--state-dir",
                folder / "state",
            )
            with Daemon(folder, "agent", *shared, *flags) as agent:
                agent.wait_until_ready()
                time.sleep(10)
                before = agent.cpu_seconds()
                time.sleep(QUIET_SECONDS)
                share = (agent.cpu_seconds() - before) / QUIET_SECONDS
                yield Figure(f"Agent's CPU at {PODS} pods", f"{share:.2%} of a core", "2%", met=share <= 0.02)
                offers = _batch_offers(client)
                delays = [_load_step(tree, owner, offers, number) for number in range(STEPS)]
                measured = f"median {median(delays):.2f} s, worst {max(delays):.2f} s (n={STEPS})"
                yield Figure("Load step to the cut offer at the peer", measured, "2 s", met=max(delays) <= 2)
                peak = agent.memory_mib()
                yield Figure("Agent's peak memory", f"{peak:.0f} MiB", "90 MiB", met=peak <= 90)


def _load_step(tree: KubeletTree, owner: Object, offers: Offers, number: int) -> float:
    # Long enough for the loan to recover, and uneven so that steps fall at every phase of the sampling.
    time.sleep(15 + number * 0.06)
    before = offers.get(timeout=30)[1]
    while not offers.empty():
        before = offers.get()[1]
    if before <= _CUT_OFFER + 100:
        raise RuntimeError(f"only {before}m are lent before the step; the machine is not idle")
    started = time.perf_counter()
    with tree.run(owner, spin=True):
        while (offer := offers.get(timeout=30))[1] > _CUT_OFFER:
            if offer[0] > started + 30:
                raise RuntimeError("the offer was not cut")
    return offer[0] - started


def _batch_offers(client: Client) -> Offers:
    offers: Offers = queue.Queue()

    def follow() -> None:
        for offer in client.watch("rome"):
            offers.put((time.perf_counter(), offer.pools[0].resources[BATCH_CPU].value))

    threading.Thread(target=follow, daemon=True).start()
    return offers
