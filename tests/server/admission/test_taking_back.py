"""Waiting owners, `reclaim` and `enforce`, with a real API server, scheduler, server and webhook."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from lab.cluster import PODS
from lab.lending import BUDGETS, batch, forbid_eviction
from lab.liqo import create_slice
from lab.objects import node, pod
from lab.processes import wait_for
from lab.webhook import review_of
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from tests.support.helpers import Peer, one_message, run_cli, write_policy
from tests.support.scheduling import verdict
from tests.support.slices import reaches

RECORDS = "/api/v1/namespaces/kube-system/configmaps"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.fixture
def reclaim(cluster):
    yield lambda *flags: run_cli("reclaim", "--kubeconfig", cluster.kubeconfig, *flags)
    cluster.api.send("DELETE", f"{RECORDS}/resourcereader-reclaims")
    cluster.api.call("DELETE", BUDGETS)


def placed(api, name, requests, **options):
    api.create(pod(name, requests, on=None, terminationGracePeriodSeconds=0, **options))
    wait_for(lambda: verdict(api.call("GET", f"{PODS}/{name}")))
    return api.call("GET", f"{PODS}/{name}")["spec"].get("nodeName")


def names(api):
    return sorted(each["metadata"]["name"] for each in api.call("GET", PODS)["items"])


def test_an_owners_waiting_pod_lowers_the_offer_until_it_is_gone(cluster, serve, tmp_path):
    api = cluster.api
    api.create(node("a"), node("b"), *(pod(f"on-{name}", {"cpu": "4"}, on=name) for name in "ab"))
    server = serve(
        "--kubeconfig", cluster.kubeconfig, "--policy", policy := write_policy(tmp_path / "p.json", share=100)
    )
    assert [placed(api, "huge", {"cpu": "9"}), placed(api, "waits", {"cpu": "5"})] == [None, None]
    peer = Peer(server.address)
    assert peer.cpu() == "8"
    write_policy(policy, reserveForPending=True)
    wait_for(lambda: peer.cpu() == "3")
    read = run_cli("read", "--kubeconfig", cluster.kubeconfig, "--policy", policy, "-o", "json")
    assert json.loads(read.stdout)["pools"][0]["resources"]["cpu"] == "3"
    api.delete_pod("waits")
    wait_for(lambda: peer.cpu() == "8")
    api.create(node("c", {"cpu": "10"}, taints=[{"key": "k", "effect": "PreferNoSchedule"}]))
    wait_for(lambda: peer.cpu() == "9")


def test_reclaiming_a_node_empties_it_of_guests_and_keeps_them_off(cluster, webhook, serve, reclaim):
    api = cluster.api
    api.create(node("a", {BATCH_CPU: "1000", BATCH_MEMORY: "1Gi"}), pod("owner", {"cpu": "1"}))
    webhook()
    assert [placed(api, "theirs", {"cpu": "2"}, origin="rome"), placed(api, "local", batch(100))] == [
        "a",
        "a",
    ]
    api.create(node("b", {"cpu": "2"}))
    assert reclaim("--node", "a", "--dry-run").stdout.count("would evict") == 2
    peer = Peer(serve("--kubeconfig", cluster.kubeconfig).address)
    assert (names(api), peer.cpu()) == (["local", "owner", "theirs"], "9")

    result = reclaim("--node", "a")
    assert (result.returncode, result.stderr, names(api)) == (0, "", ["owner"])
    wait_for(lambda: peer.cpu() == "2")
    assert Peer(serve("--kubeconfig", cluster.kubeconfig).address).cpu() == "2"
    assert [placed(api, "again", {"cpu": "3"}, origin="rome"), placed(api, "ours", {"cpu": "3"})] == [
        None,
        "a",
    ]

    assert "no longer reclaimed" in reclaim("--node", "a", "--undo").stdout
    wait_for(lambda: api.call("GET", f"{PODS}/again")["spec"].get("nodeName") == "a")
    assert "there is no node 'c'" in one_message(reclaim("--node", "c"))


def test_reclaiming_a_peer_lasts_through_a_restart_and_names_what_blocks_it(cluster, webhook, serve, reclaim):
    api = cluster.api
    api.create(node("a"), pod("owner", {"cpu": "1"}))
    webhook()
    for name, origin in (("free", "rome"), ("guarded", "rome"), ("others", "oslo")):
        placed(api, name, {"cpu": "1"}, origin=origin, labels={"app": name})
    api.call("PATCH", f"{PODS}/guarded/status", {"status": READY})
    forbid_eviction(cluster, "budget", app="guarded")

    result = reclaim("--peer", "rome", "--timeout", "2")
    assert (result.returncode, names(api)) == (1, ["guarded", "others", "owner"])
    assert "blocked: default/guarded: " in result.stdout
    assert "disruption budget" in result.stdout
    server = serve("--kubeconfig", cluster.kubeconfig)
    peer = Peer(server.address)
    assert (peer.cpu("rome"), peer.cpu("oslo"), server.metric('reclaimed{kind="peer"}')) == ("0", "6", 1)
    assert "has reclaimed" in api.send("POST", PODS, pod("again", on=None, origin="rome")).text

    api.call("DELETE", BUDGETS)
    assert (reclaim("--peer", "rome").returncode, names(api)) == (0, ["others", "owner"])
    reclaim("--peer", "rome", "--undo")
    wait_for(lambda: peer.cpu("rome") == "6")
    wait_for(lambda: api.send("POST", PODS, pod("again", on=None, origin="rome")).ok)


def test_a_released_record_of_reclaims_is_honoured(cluster, reclaim):
    data = json.loads((Path(__file__).parents[2] / "released/reclaims-v1.json").read_text())
    cluster.api.create(node("a"))
    cluster.api.call("POST", RECORDS, {"metadata": {"name": "resourcereader-reclaims"}, "data": data})
    shown = run_cli("explain", "--kubeconfig", cluster.kubeconfig, "--cluster-id", "rome").stdout
    assert "the peer is reclaimed" in shown


def test_a_burst_of_pods_is_held_to_the_offer(cluster, webhook):
    api = cluster.api
    api.create(node("a", {"cpu": "20"}))
    hook = webhook(enforce=True, share=25)
    assert all(
        hook.ask(review_of(pod("x", {"cpu": "5"}, on=None, origin="rome"), dryRun=True))["allowed"]
        for _ in "ab"
    )

    def send(name, cpu="1", **options):
        return api.send("POST", PODS, pod(str(name), {"cpu": cpu}, on=None, origin="rome", **options))

    assert send("never-placed", nodeSelector={"no": "node"}).ok
    with ThreadPoolExecutor(6) as threads:
        replies = list(threads.map(send, range(12)))
    assert sum(each.ok for each in replies) == 4
    refusal = send("more").json()["message"]
    assert (
        "over its offer in the pool (default) (cpu: it asks for 1, other pods have 5, and the limit is 5)"
        in refusal
    )
    assert api.send("POST", PODS, pod("owner", {"cpu": "9"}, on=None, nodeSelector={"no": "node"})).ok
    api.delete_pod("never-placed")
    wait_for(lambda: send("more").ok)
    assert not send("even-more").ok


def test_a_grant_bounds_pods_and_follows_the_policy_down_to_its_use(cluster, webhook, controller):
    api = cluster.api
    api.create(node("a", {"cpu": "20"}))
    policy = webhook(enforce=True).policy
    controller("slice-controller", "--class-name", "exact", "--policy", policy, "--shrink-grants")
    create_slice(api, "asked", {"cpu": "8"}, peer="rome")
    reaches(api, "asked", "Granted", {"cpu": "8"})
    too_large = pod("large", {"cpu": "9"}, on=None, origin="rome")
    wait_for(lambda: "over its grant" in api.send("POST", f"{PODS}?dryRun=All", too_large).text)
    assert placed(api, "job", {"cpu": "3"}, origin="rome") == "a"
    write_policy(policy, enforce=True, peers=[{"id": "rome", "totalMax": {"cpu": "25%"}}])
    reaches(api, "asked", "Shrunk", {"cpu": "5"})
    write_policy(policy, enforce=True, peers=[{"id": "rome", "max": {"cpu": "1"}}])
    reaches(api, "asked", "Shrunk", {"cpu": "3"})
    write_policy(policy, enforce=True)
    reaches(api, "asked", "Granted", {"cpu": "8"})
