"""A peer's plain pods on full nodes, with a real API server, scheduler, server, controller and webhook."""

from itertools import count

import pytest

from lab.liqo import create_slice, slice_path
from lab.objects import container, node, pod
from lab.peering import NAMESPACES, NotOffloadedError, Peering
from lab.processes import wait_for
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_clients import Client
from tests.support.offer_cases import GPU
from tests.support.scheduling import verdict

POOLS = [{"name": "firm"}, {"name": "spare", "capacity": "idle"}]
SMALL = {"cpu": "500m", "memory": "1Gi"}
ZEROS = {"cpu": "0", "memory": "0"}


def lender(api, name="a", *, lent="3000", owned="8", **more):
    api.create(
        node(name, {BATCH_CPU: lent, BATCH_MEMORY: "16Gi", **more}),
        pod(f"owner-{name}", {"cpu": owned, "memory": "32Gi"}, on=name),
    )


def is_bound(peering, made):
    path = f"{peering.pods}/{made['metadata']['name']}"
    return wait_for(lambda: verdict(peering.api.call("GET", path))) == "placed"


def cpu_offered(client, peer="rome"):
    return {each.name: str(each.resources["cpu"]) for each in client.read(peer).pools}


@pytest.fixture
def lending(cluster, webhook, serve):
    """Starts the webhook and a server on the nodes that are there, and gives a client."""

    def start(pools=POOLS, **policy):
        start.policy = webhook(pools=pools, **policy).policy
        start.address = serve("--kubeconfig", cluster.kubeconfig, "--policy", start.policy).address
        return Client(start.address)

    return start


@pytest.mark.parametrize("liqo", ["0.10", "1.x"])
def test_plain_pods_are_bound_up_to_the_idle_offer_and_do_not_shrink_it(cluster, lending, controller, liqo):
    api, rome = cluster.api, Peering(cluster.api)
    lender(api, "a", lent="3000")
    lender(api, "b", lent="1500")
    with lending() as client:
        assert cpu_offered(client) == {"firm": "0", "spare": "4500m"}
        if liqo == "1.x":
            controller(
                "slice-controller",
                "--class-name=exact",
                "--policy",
                lending.policy,
                "--server",
                lending.address,
            )
            create_slice(api, "loan", None, annotations={"resourcereader.io/pool": "spare"})
            wait_for(lambda: "resources" in api.call("GET", slice_path("loan"))["status"])
        virtual = (
            rome.node_from_slice("loan")
            if liqo == "1.x"
            else rome.node_from_offer(client.read("rome"), "spare")
        )
        assert client.fit(pod("job", SMALL, on=None), "rome").replicas == 9
        for number in range(9):
            made = rome.offload(pod(f"job-{number}", SMALL), virtual)
            assert (is_bound(rome, made), made["status"]["qosClass"]) == (True, "BestEffort")
        with pytest.raises(NotOffloadedError, match="too little cpu"):
            rome.offload(pod("one-more", SMALL), virtual)
        assert not is_bound(rome, rome.create(rome.shadow_of(pod("past-the-quota", SMALL), virtual)).json())
        wait_for(lambda: cpu_offered(client, "oslo") == {"firm": "0", "spare": "1m"})
        assert cpu_offered(client) == {"firm": "0", "spare": "4500m"}
        if liqo == "1.x":
            assert rome.node_from_slice("loan") == virtual


def test_no_core_is_offered_in_both_pools(cluster, lending):
    rome = Peering(cluster.api)
    cluster.api.create(
        node("a", {BATCH_CPU: "5000", BATCH_MEMORY: "30Gi"}), pod("owner", {"cpu": "6", "memory": "24Gi"})
    )
    with lending() as client:
        offer = client.read("rome")
        assert cpu_offered(client) == {"firm": "2", "spare": "3"}
        assert sum(each.resources["pods"].value for each in offer.pools) == 109
        assert not any(BATCH_CPU in each.resources for each in offer.pools)
        for pool, replicas, qos in (("spare", 6, "BestEffort"), ("firm", 4, "Burstable")):
            for number in range(replicas):
                made = rome.offload(pod(f"{pool}-{number}", SMALL), rome.node_from_offer(offer, pool))
                assert (is_bound(rome, made), made["status"]["qosClass"]) == (True, qos)
        wait_for(lambda: cpu_offered(client, "oslo")["firm"] == "0")


SIDECAR = container("proxy", {"cpu": "250m", "memory": "64Mi"}, restartPolicy="Always")
SHAPES = {
    "sidecar": (pod("", {"cpu": "750m", "memory": "1Gi"}, init=[SIDECAR]), 3),
    "large init container": (pod("", SMALL, init=[container("load", {"cpu": "1500m"})]), 2),
    "device": (pod("", SMALL | {GPU: "1"}), 2),
    "pod-level": (pod("", resources={"requests": {"cpu": "1"}, "limits": {"cpu": "2", "memory": "1Gi"}}), 3),
    "nothing asked": (pod(""), 7),
}


@pytest.mark.parametrize(("shape", "replicas"), SHAPES.values(), ids=SHAPES)
def test_the_scheduler_binds_as_many_of_each_shape_as_fit_says(cluster, lending, shape, replicas):
    rome = Peering(cluster.api)
    lender(cluster.api, **{GPU: "2", "pods": "8"})
    spec = {key: value for key, value in shape["spec"].items() if key != "nodeName"}
    with lending(peers=[{"id": "rome", "pools": ["spare"]}]) as client:
        assert client.fit(shape | {"spec": spec}, "rome", as_written=True).replicas == replicas
    for number in count():
        made = rome.create({"metadata": {"name": f"p{number}"}, "spec": spec}).json()
        assert made["status"]["qosClass"] == "BestEffort"
        if not is_bound(rome, made):
            break
    assert number == replicas


def test_a_quota_and_a_limit_ranges_defaults_admit_a_borrower_and_a_min_refuses_it(cluster, webhook):
    api, rome = cluster.api, Peering(cluster.api, namespace="metered")
    lender(api)
    hard = {f"{side}.{name}": "1m" for side in ("requests", "limits") for name in ZEROS}
    quota = {"metadata": {"name": "q"}, "spec": {"hard": hard}}
    api.call("POST", f"{NAMESPACES}/metered/resourcequotas", quota)
    counted = {"status": {"hard": hard, "used": dict.fromkeys(hard, "0")}}
    api.call("PATCH", f"{NAMESPACES}/metered/resourcequotas/q/status", counted)
    defaults = {"type": "Container", "default": {"cpu": "2", "memory": "2Gi"}, "defaultRequest": SMALL}
    ranges = f"{NAMESPACES}/metered/limitranges"
    api.call("POST", ranges, {"metadata": {"name": "r"}, "spec": {"limits": [defaults]}})
    webhook(pools=POOLS[1:])
    bare = {"metadata": {"generateName": "p"}, "spec": pod(on=None)["spec"]}
    made = rome.create(bare).json()
    assert made["spec"]["containers"][0]["resources"] == {
        "requests": ZEROS | {BATCH_CPU: "500", BATCH_MEMORY: "1Gi"},
        "limits": ZEROS | {BATCH_CPU: "2k", BATCH_MEMORY: "2Gi"},
    }
    assert is_bound(rome, made)
    api.call("PATCH", f"{ranges}/r", {"spec": {"limits": [defaults | {"min": {"cpu": "10m"}}]}})
    wait_for(lambda: "minimum cpu usage per Container is 10m" in rome.create(bare).text)


def test_a_pod_stays_on_its_pools_nodes_and_gets_its_tolerations(cluster, lending):
    api, rome = cluster.api, Peering(cluster.api)
    taint = {"key": GPU, "effect": "NoSchedule"}
    pools = [
        {
            "name": "gpu",
            "nodeSelector": {"matchLabels": {"gpu": "yes"}},
            "tolerations": [taint | {"operator": "Exists"}],
        },
        {
            "name": "big",
            "nodeSelector": {"matchExpressions": [{"key": "size", "operator": "Gt", "values": ["4"]}]},
        },
        {"prefix": "rest"},
    ]
    api.create(
        node("g", labels={"gpu": "yes"}, taints=[taint]),
        node("big", labels={"size": "9"}),
        node("small", {"cpu": "1"}, labels={"size": "4"}),
        node("control", taints=[{"key": "control-plane", "effect": "NoSchedule"}]),
    )
    with lending(pools) as client:
        offer = client.read("rome")

    def lands_on(name, pool):
        wide_open = pod(name, {"cpu": "1", "memory": "1Gi"}, tolerations=[{"operator": "Exists"}])
        is_bound(rome, rome.create(rome.shadow_of(wide_open, rome.node_from_offer(offer, pool))).json())
        return api.call("GET", f"{rome.pods}/{name}")["spec"].get("nodeName")

    asked = ("gpu", "big", "rest", "rest")
    assert [lands_on(f"p{number}", pool) for number, pool in enumerate(asked)] == ["g", "big", "small", None]


@pytest.mark.parametrize(
    ("namespace_label", "pod_label", "qos"),
    [
        ("idle", None, "BestEffort"),
        ("allowed", "idle", "BestEffort"),
        ("allowed", None, "Burstable"),
        (None, "idle", "Burstable"),
    ],
)
def test_a_local_pod_borrows_only_where_the_operator_allows_it(
    cluster, webhook, namespace_label, pod_label, qos
):
    webhook(share=100)
    name, key = f"{namespace_label}-{pod_label}".lower(), "resourcereader.io/capacity"
    cluster.api.call("POST", NAMESPACES, {"metadata": {"name": name, "labels": {key: namespace_label or ""}}})
    local = {
        "metadata": {"name": "p", "labels": {key: pod_label or ""}},
        "spec": pod("p", SMALL, on=None)["spec"],
    }
    assert cluster.api.call("POST", f"{NAMESPACES}/{name}/pods", local)["status"]["qosClass"] == qos


def test_an_evicted_borrower_that_exits_with_0_is_seen_to_fail(cluster, webhook):
    api, rome = cluster.api, Peering(cluster.api)
    lender(api)
    running = webhook(pools=POOLS[1:])
    for name in ("evicted", "done", "unseen"):
        assert is_bound(rome, rome.create({"metadata": {"name": name}, "spec": pod(on=None)["spec"]}).json())
        api.call("PATCH", f"{rome.pods}/{name}/status", {"status": {"phase": "Running"}})

    def ends_as(name, *, evicted):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        api.call(
            *(
                ("POST", f"{rome.pods}/{name}/eviction", eviction)
                if evicted
                else ("DELETE", f"{rome.pods}/{name}")
            )
        )
        status = api.call("PATCH", f"{rome.pods}/{name}/status", {"status": {"phase": "Succeeded"}})["status"]
        return status["phase"], status.get("reason"), "DisruptionTarget" in str(status["conditions"])

    assert ends_as("evicted", evicted=True) == ("Failed", "Evicted", True)
    assert ends_as("done", evicted=False) == ("Succeeded", None, False)
    running.kill()
    assert ends_as("unseen", evicted=True) == ("Succeeded", None, True)
