"""`fit` against a live kube-scheduler, on generated clusters and workloads."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.report import Figure, note
from lab.cluster import Cluster
from lab.oracle import play
from lab.scenarios import scenario
from lab.server import Server
from resourcereader_clients import Client

SCENARIOS = 300


def run(folder: Path) -> Iterator[Figure]:
    with (
        Cluster(folder) as cluster,
        cluster.start_scheduler(),
        Server(folder, "--kubeconfig", cluster.kubeconfig) as server,
    ):
        server.wait_until_ready()
        outcomes, cautious = [], 0
        with Client(server.address) as client:
            for seed in range(SCENARIOS):
                outcomes.append(outcome := play(cluster.api, made := scenario(seed), client.fit))
                cautious += (is_cautious := made.must_be_exact and outcome.fit.upper_bound)
                if is_cautious or not outcome.is_right:
                    note(f"seed {seed} {made.features}: {outcome.bound} bound, but {outcome.fit}")
    exact = [each for each in outcomes if not each.fit.upper_bound]
    bounds = [each for each in outcomes if each.fit.upper_bound]
    wrong, exceeded = (sum(not each.is_right for each in some) for some in (exact, bounds))
    above_0, met = (
        sum(each.bound > 0 for each in exact),
        sum(each.bound == each.fit.replicas for each in bounds),
    )
    yield Figure(
        "Exact answers", f"{len(exact)}, {above_0} of them above 0; {wrong} differ", "none", met=not wrong
    )
    yield Figure(
        "Upper bounds", f"{len(bounds)}, {met} of them reached; {exceeded} exceeded", "none", met=not exceeded
    )
    yield Figure("Bounds where the count should be exact", str(cautious), "none", met=not cautious)
