"""The real controller against a real API server. The tests play Liqo."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.cluster import NODES
from lab.crds import remove_crd
from lab.liqo import AUTHENTICATED, GROUP, create_slice, put_tenant, slice_path
from lab.objects import node, pod
from lab.processes import wait_for
from lab.proxy import Proxy
from lab.writes import writes_to
from resourcereader import Quantity
from resourcereader.model.resources import BATCH_CPU
from tests.support.helpers import one_message, pool, run_cli, write_policy
from tests.support.plugin import Plugin
from tests.support.slices import POOL, STORAGE, ask, condition, denied, granted, has_seen_one, reaches, status


def test_a_grant_is_a_reservation_and_denials_are_looked_at_again_oldest_first(api, start):
    start()
    granted(api, "first", "5")
    assert denied(api, "old", "4", peer="milan").endswith("cpu: 4 asked, 3 available")
    denied(api, "a-young", "5", peer="turin")
    api.call("DELETE", slice_path("first"))
    reaches(api, "old", "Granted", {"cpu": "4"})
    assert reaches(api, "a-young", "InsufficientResources")
    api.create(node("b"))
    reaches(api, "a-young", "Granted", {"cpu": "5"})

    def decisions():
        events = api.call("GET", "/api/v1/namespaces/default/events")["items"]
        return [(each["type"], each["reason"]) for each in events if each["involvedObject"]["name"] == "old"]

    wait_for(lambda: len(decisions()) == 2)
    assert decisions() == [
        ("Warning", "InsufficientResources"),
        ("Normal", "Granted"),
    ]


def test_a_peer_that_fully_uses_its_first_slice_cannot_have_that_again_and_is_not_counted_twice(api, start):
    api.create(pod("offloaded", {"cpu": "6"}, origin="rome"))
    start()
    granted(api, "first", "6")
    assert denied(api, "second", "3").endswith("3 asked, 2 available")
    granted(api, "other", "2", peer="milan")


def test_growing_needs_room_and_a_full_cluster_shrinks_nothing(api, start):
    controller = start()
    granted(api, "s", "4")
    ask(api, "s", cpu="9")
    assert "9 asked, 8 available" in reaches(api, "s", "EarlierGrantKept", {"cpu": "4"})
    ask(api, "s", cpu="6000m")
    reaches(api, "s", "Granted", {"cpu": "6"})
    api.create(pod("local", {"cpu": "8"}))
    has_seen_one(controller, "pods")
    denied(api, "late", "1", peer="milan")
    reaches(api, "s", "Granted", {"cpu": "6"})
    ask(api, "s", cpu="2")
    reaches(api, "s", "Granted", {"cpu": "2"})
    ask(api, "s", cpu="-1")
    assert "'-1' is negative" in reaches(api, "s", "EarlierGrantKept", {"cpu": "2"})


def test_partial_grants_what_there_is_and_tops_it_up(api, start):
    start("--partial", "--default-node-resources", "pods=10")
    create_slice(api, "s", {"cpu": 12, "memory": "1Gi"})
    assert "12 asked, 8 available" in reaches(
        api, "s", "PartlyGranted", {"cpu": "8", "memory": "1Gi", "pods": "10"}
    )
    denied(api, "nothing-left", "1")
    api.create(node("b", {"cpu": "4"}))
    reaches(api, "s", "Granted", {"cpu": "12", "memory": "1Gi", "pods": "10"})


def test_a_slice_that_asks_nothing_gets_the_remaining_offer_once(api, start):
    start("--share", 50)
    granted(api, "first", "1")
    create_slice(api, "rest", None)
    rest = {"cpu": "3", "memory": "16Gi", "pods": "55"}
    reaches(api, "rest", "RemainingOfferGranted", rest)
    create_slice(api, "more", None)
    assert "cpu: 0 available" in reaches(api, "more", "InsufficientResources")
    api.create(node("b"))
    reaches(api, "more", "RemainingOfferGranted", rest | {"cpu": "4"})
    reaches(api, "rest", "RemainingOfferGranted", rest)


def test_an_annotation_chooses_the_pool_and_the_status_is_filled_in_as_liqo_would(api, start, tmp_path):
    either = {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["x", "y"]}]}
    pools = [
        {"name": "gpu", "nodeSelector": {"matchLabels": {"gpu": "a100"}}},
        {"name": "zones", "nodeSelector": either},
        {"name": "general", "nodeSelector": {}},
    ]
    api.create(node("g", {"cpu": "2"}, labels={"gpu": "a100"}), node("z", labels={"zone": "x"}))
    for name, default in (("slow", "false"), ("fast", "true")):
        annotations = {"storageclass.kubernetes.io/is-default-class": default}
        api.call(
            "POST", STORAGE, {"metadata": {"name": name, "annotations": annotations}, "provisioner": "x"}
        )
    flags = ("--cluster-labels", "region=eu", "--ingress-classes", "nginx;default,traefik")
    start("--policy", write_policy(tmp_path / "policy.json", pools=pools), *flags)
    granted(api, "gpu", "2", annotations={POOL: "gpu"})
    stored = status(api, "gpu")
    assert stored.pop("conditions")[0] == AUTHENTICATED
    assert stored == {
        "authParams": {"apiServer": "https://provider"},
        "resources": {"cpu": "2"},
        "nodeSelector": {"gpu": "a100"},
        "nodeLabels": {"region": "eu", POOL: "gpu"},
        "storageClasses": [{"storageClassName": "fast", "default": True}, {"storageClassName": "slow"}],
        "ingressClasses": [{"ingressClassName": "nginx", "default": True}, {"ingressClassName": "traefik"}],
    }
    granted(api, "zones", "8", annotations={POOL: "zones"})
    granted(api, "plain", "8")
    assert "nodeSelector" not in status(api, "zones") | status(api, "plain")
    create_slice(api, "lost", {"cpu": "1"}, annotations={POOL: "nowhere"})
    reaches(api, "lost", "UnknownPool")

    api.call("PATCH", slice_path("gpu"), {"metadata": {"annotations": {POOL: "general"}}})
    reaches(api, "gpu", "EarlierGrantKept", {"cpu": "2"})
    denied(api, "sneaky", "1", annotations={POOL: "gpu"})
    api.call("DELETE", slice_path("plain"))
    reaches(api, "sneaky", "Granted", {"cpu": "1"})
    assert "nodeSelector" not in status(api, "gpu")


def test_each_peer_gets_its_own_part_and_no_more_than_its_max(api, start, tmp_path):
    peers = [{"id": "rome"}, {"id": "milan", "max": {"cpu": "3"}}]
    start("--policy", write_policy(tmp_path / "policy.json", divide=True, peers=peers))
    granted(api, "rome", "4")
    assert denied(api, "too-much", "4", peer="milan").endswith("3 available")
    granted(api, "milan", "3", peer="milan")
    assert "closes to this peer" in denied(api, "stranger", "1", peer="turin")


def test_a_slice_that_is_moved_over_from_liqos_class_is_cut_to_what_fits(api, start):
    by_liqo = {"type": "Resources", "status": "Accepted", "reason": "ResourceSliceResourcesAccepted"}
    accepted = {"conditions": [AUTHENTICATED, by_liqo], "resources": {"cpu": "100"}}
    create_slice(api, "moved", {"cpu": "100"}, class_name="default", status=accepted)
    start()
    granted(api, "ours", "3", peer="milan")
    api.call("PATCH", slice_path("moved"), {"spec": {"class": "exact"}})
    reaches(api, "moved", "EarlierGrantKept", {"cpu": "5"})


def test_a_grant_is_not_shrunk_or_moved_when_its_pool_is_renamed_or_away(api, start, tmp_path):
    with Plugin(pool("dc2", cpu="20")) as upstream:
        pools = [{"upstream": upstream.address}, {"name": "one", "nodeSelector": {"matchLabels": {}}}]
        flags = ("--partial", "--policy", write_policy(tmp_path / "policy.json", pools=pools))
        first = start(*flags)
        granted(api, "remote", "12", annotations={POOL: "dc2"})
        granted(api, "local", "4")
        api.call("PATCH", slice_path("remote"), {"metadata": {"annotations": {POOL: None}}})
        api.create(pod("filler", {"cpu": "7"}))
        write_policy(tmp_path / "policy.json", pools=[pools[0], pools[1] | {"name": "two"}])
        wait_for(lambda: status(api, "local")["nodeLabels"] == {POOL: "two"})
        reaches(api, "local", "Granted", {"cpu": "4"})
        first.child.terminate()
    api.delete_pod("filler")
    start(*flags)
    granted(api, "other", "4", peer="milan")
    assert (status(api, "remote")["resources"], status(api, "remote")["nodeLabels"]) == (
        {"cpu": "12"},
        {POOL: "dc2"},
    )


def test_pods_on_a_fixed_pools_grant_do_not_use_up_a_reservation_of_nodes(api, start, tmp_path):
    pools = [{"name": "local", "nodeSelector": {}}, {"name": "burst", "fixed": {"cpu": "4"}}]
    api.create(pod("offloaded", {"cpu": "4"}, origin="rome"))
    start("--policy", write_policy(tmp_path / "policy.json", pools=pools))
    granted(api, "burst", "4", annotations={POOL: "burst"})
    granted(api, "local", "4")
    denied(api, "other", "1", peer="milan")


def test_a_real_servers_batch_figure_is_divided_once(api, cluster, serve, start, tmp_path):
    api.create(node("lender", {BATCH_CPU: "6000"}), pod("owner", {"cpu": "8"}, on="lender"))
    policy = write_policy(
        tmp_path / "policy.json", divide=True, peers=[{"id": "rome"}, {"id": "milan", "share": 50}]
    )
    start(
        "--policy", policy, "--server", serve("--kubeconfig", cluster.kubeconfig, "--policy", policy).address
    )
    for peer, asked in (("rome", {"cpu": "4", BATCH_CPU: "3k"}), ("milan", {"cpu": "2", BATCH_CPU: "1500"})):
        create_slice(api, peer, asked, peer=peer)
        reaches(api, peer, "Granted", asked)


def test_an_odd_slice_holds_up_no_other(api, start):
    for name, part, patch in (
        ("peer", "", {"spec": {"consumerClusterID": ["x"]}}),
        ("condition", "/status", {"status": {"conditions": [AUTHENTICATED, {}]}}),
    ):
        create_slice(api, name, {"cpu": "1"})
        # Liqo's own definitions refuse these.
        api.send("PATCH", slice_path(name) + part, patch)
    start()
    granted(api, "plain", "1")


def test_cordoned_and_drained_tenants_are_respected(api, start):
    controller = start()
    granted(api, "held", "2")
    put_tenant(api, "rome", "Cordoned")
    has_seen_one(controller, "tenants")
    granted(api, "other", "1", peer="milan")
    create_slice(api, "new", {"cpu": "1"})
    by_liqo = {"type": "Resources", "status": "Denied", "reason": "ByLiqo", "message": "no"}
    create_slice(api, "by-liqo", {"cpu": "1"}, status={"conditions": [AUTHENTICATED, by_liqo]})
    ask(api, "held", cpu="3")
    reaches(api, "held", "EarlierGrantKept", {"cpu": "2"})
    reaches(api, "new", "TenantCordoned")
    reaches(api, "by-liqo", "ByLiqo")
    put_tenant(api, "rome", "Drained")
    reaches(api, "held", "TenantDrained")
    put_tenant(api, "rome", "Active")
    reaches(api, "by-liqo", "Granted", {"cpu": "1"})


def test_other_slices_are_never_touched_and_pods_on_another_classs_grant_are_no_room(api, start):
    accepted = {
        "conditions": [AUTHENTICATED, {"type": "Resources", "status": "Accepted"}],
        "resources": {"cpu": "100"},
    }
    create_slice(api, "default-class", {"cpu": "100"}, class_name="default", status=accepted)
    create_slice(api, "local", {"cpu": "1"}, replicated=False)
    create_slice(
        api, "unauthenticated", {"cpu": "1"}, status={"conditions": [AUTHENTICATED | {"status": "Denied"}]}
    )
    api.create(pod("offloaded", {"cpu": "6"}, origin="rome"))
    before = api.call("GET", slice_path())["items"]
    start()
    assert denied(api, "z-large", "3").endswith("2 available")
    granted(api, "z-small", "2")
    assert api.call("GET", slice_path())["items"][:3] == before


def test_batch_resources_follow_the_server_and_ordinary_ones_stay(api, start):
    with Plugin(pool(**{BATCH_CPU: "6000"})) as server:
        start("--server", server.address)
        for name, asked in (("old", "4k"), ("young", "2k")):
            create_slice(api, name, {"cpu": "1", BATCH_CPU: asked})
            reaches(api, name, "Granted", {"cpu": "1", BATCH_CPU: asked})
        for figure, old, young in (("4500", "4k", "500"), ("1000", "1k", "0")):
            server.offer(pool(**{BATCH_CPU: figure}))
            server.notify()
            reaches(api, "young", "Granted", {"cpu": "1", BATCH_CPU: young})
            reaches(api, "old", "Granted", {"cpu": "1", BATCH_CPU: old})


@pytest.fixture
def slow_kubeconfig(api, cluster, tmp_path):
    """Twenty grants take seconds by this route, so that a kill can fall among them."""
    with Proxy(api.port, bytes_per_second=15_000) as proxy:
        yield cluster.write_kubeconfig(tmp_path / "slow", port=proxy.port)


def test_twenty_slices_at_once_never_hold_more_than_the_offer_though_the_leader_is_killed(
    api, start, slow_kubeconfig
):
    api.call("PATCH", f"{NODES}/a/status", {"status": {"allocatable": {"cpu": "15"}}})
    leader = start("--lease-seconds", 5, kubeconfig=slow_kubeconfig)
    wait_for(lambda: leader.metric("leader"))
    standby = start("--lease-seconds", 5)
    version = api.call("GET", slice_path())["metadata"]["resourceVersion"]
    states = {}
    with ThreadPoolExecutor(20) as threads:
        for number in range(20):
            threads.submit(create_slice, api, f"s{number}", {"cpu": "1"}, peer=f"peer{number % 4}")
        for line in api.watch(f"{slice_path()}?watch=true&resourceVersion={version}&timeoutSeconds=60"):
            item = json.loads(line)["object"]
            states[item["metadata"]["name"]] = item.get("status", {})
            held = sum(
                Quantity.parse(each["resources"]["cpu"]).value
                for each in states.values()
                if "resources" in each
            )
            assert held <= 15
            if held and leader.child.poll() is None:
                leader.kill()
            if sum(bool(condition(each)) for each in states.values()) == 20:
                break
    assert held == 15
    assert 0 < standby.metric('slice_decisions_total{reason="Granted"}') < 15

    before = writes_to(api, "resourceslices")
    standby.child.terminate()
    successor = start()
    wait_for(lambda: successor.metric("leader"))
    time.sleep(1.5)
    assert writes_to(api, "resourceslices") == before


def test_explain_shows_the_grants_and_what_they_leave(api, cluster, start):
    start()
    granted(api, "mine", "1")
    granted(api, "theirs", "2", peer="milan")
    flags = ("explain", "--kubeconfig", cluster.kubeconfig, "--class-name", "exact", "--cluster-id", "rome")
    grants = json.loads(run_cli(*flags, "-o", "json").stdout)["grants"]
    assert [(each["name"], each["holds"]) for each in grants["slices"]] == [
        ("default/mine", {"cpu": "1"}),
        ("default/theirs", {"cpu": "2"}),
    ]
    assert [
        grants["pools"][0][column]["cpu"] for column in ("offer", "granted", "reservedByOthers", "available")
    ] == ["8", "1", "2", "5"]
    assert "cpu 8 cores 1 core 2 cores 5 cores" in " ".join(run_cli(*flags).stdout.split())


def test_liqos_own_class_and_a_cluster_without_liqo_are_refused(api, cluster):
    flags = ("slice-controller", "--kubeconfig", cluster.kubeconfig, "--class-name")
    assert "Liqo's own class" in one_message(run_cli(*flags, "default"), 2)
    remove_crd(api, f"resourceslices.{GROUP}")
    assert "install Liqo 1.0 or later" in one_message(run_cli(*flags, "exact"))
