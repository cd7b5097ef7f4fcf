"""kube-scheduler is the authority: it must place exactly what is offered, and nothing more."""

import random

import pytest

from lab.objects import node, pod
from tests.support.helpers import Peer, only_pool
from tests.support.offer_cases import GPU
from tests.support.scheduling import is_placed, random_pod


@pytest.mark.parametrize("seed", range(12))
def test_the_offer_is_exactly_what_the_scheduler_places(cluster, serve, seed):
    rng = random.Random(seed)
    allocatable = {
        "cpu": f"{rng.randint(60_000, 90_000)}m",
        "memory": f"{rng.randint(2**36, 2**37)}",
        GPU: "40",
    }
    cluster.api.create(
        node("a", allocatable), *(random_pod(rng, f"p{n}", "a") for n in range(rng.randint(3, 9)))
    )
    offer = Peer(serve("--kubeconfig", cluster.kubeconfig).address).read("").pools[0].resources
    exact = {name: str(offer[name]) for name in ("cpu", "memory", GPU)}
    millicores, memory = offer["cpu"].value * 1000, offer["memory"].value
    assert millicores > 0

    with cluster.start_scheduler():
        assert not is_placed(cluster, pod("cpu-over", exact | {"cpu": f"{millicores + 1}m"}, on=None))
        assert not is_placed(cluster, pod("memory-over", exact | {"memory": f"{memory + 1}"}, on=None))
        assert not is_placed(cluster, pod("gpu-over", exact | {GPU: f"{offer[GPU].value + 1}"}, on=None))
        assert is_placed(cluster, pod("exact", exact, on=None))
        assert not is_placed(cluster, pod("further", {"cpu": "1m"}, on=None))


def test_a_node_without_a_slot_offers_nothing_and_takes_nothing(cluster, serve):
    cluster.api.create(node("a", {"pods": "1"}), pod())
    assert only_pool(Peer(serve("--kubeconfig", cluster.kubeconfig).address).read())["cpu"] == "0"
    with cluster.start_scheduler():
        assert not is_placed(cluster, pod("further", {"cpu": "1m"}, on=None))
