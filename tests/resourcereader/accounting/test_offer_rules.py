import pytest

from lab.cluster import PODS
from lab.objects import node, pod
from lab.processes import wait_for
from lab.server import Server
from tests.support.helpers import Peer, monitor_of, only_pool
from tests.support.offer_cases import CASES


def matches(offer, expected):
    resources = only_pool(offer)
    return {name: resources.get(name) for name in expected} == expected


@pytest.mark.parametrize("case", CASES)
async def test_rule_holds_in_the_ledger(case):
    items, expected = CASES[case]
    offer = await monitor_of(*items).read("rome")
    assert matches(offer, expected), offer


@pytest.fixture(scope="module")
def peer(shared_cluster, tmp_path_factory):
    with Server(tmp_path_factory.mktemp("rules"), "--kubeconfig", shared_cluster.kubeconfig) as server:
        server.wait_until_ready()
        yield Peer(server.address)


def settled_offer(cluster, peer):
    """Each watch is in order, so once a last node and pod show, everything before them has."""
    marker = {"example.com/marker": "1"}
    cluster.api.create(
        node("marker", marker, unschedulable=True), pod("marker", marker, on="marker", origin="marker")
    )
    wait_for(lambda: only_pool(peer.read("marker")).get("example.com/marker") == "1")
    return peer.read()


@pytest.mark.parametrize("case", CASES)
def test_rule_holds_through_a_real_api_server(cluster, peer, case):
    items, expected = CASES[case]
    wait_for(lambda: only_pool(peer.read("marker")).get("example.com/marker", "0") == "0")
    cluster.api.create(*items)
    settled_offer(cluster, peer)
    peer.remove("rome")
    offer = peer.read()
    assert matches(offer, expected), offer


def test_a_terminating_pod_holds_until_it_is_gone(cluster, peer):
    cluster.api.create(node(), pod("p", {"cpu": "3"}))
    assert cluster.api.call("DELETE", f"{PODS}/p")["metadata"]["deletionTimestamp"]
    assert only_pool(settled_offer(cluster, peer))["cpu"] == "5"
    cluster.api.delete_pod("p")
    wait_for(lambda: peer.cpu() == "8")


async def test_a_pod_level_resize_holds_the_larger_size():
    """No API server that the tests run has this field yet."""
    status = {"resources": {"requests": {"cpu": "4"}}, "allocatedResources": {"cpu": "2"}}
    monitor = monitor_of(node(), pod(resources={"requests": {"cpu": "2"}}, status=status))
    assert only_pool(await monitor.read("rome"))["cpu"] == "4"


async def test_reading_changes_nothing():
    monitor = monitor_of(node(), pod("p", {"cpu": "2"}, origin="rome"))
    first = await monitor.read("rome")
    await monitor.read("oslo")
    await monitor.remove_cluster("rome")
    assert await monitor.read("rome") == first
    assert only_pool(await monitor.read(""))["cpu"] == "6"
