"""Grants from idle pools, and which pool a slice gets when it chooses none."""

from lab.cluster import NODES
from lab.liqo import create_slice
from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from tests.support.helpers import write_policy
from tests.support.offer_cases import GPU
from tests.support.slices import POOL, ask, granted, reaches, status

SPARE = {"name": "spare", "capacity": "idle"}
ASKED = {"cpu": "4", "memory": "4Gi", "pods": "10"}
FLOOR = {"cpu": "1m", "memory": "1Mi", "pods": "10"}
IDLE = {"resourcereader.io/capacity": "idle"}


def lend(api, cpu, memory):
    api.call(
        "PATCH", f"{NODES}/a/status", {"status": {"allocatable": {BATCH_CPU: cpu, BATCH_MEMORY: memory}}}
    )


def test_an_idle_grant_follows_the_loan_down_to_the_floor(api, cluster, serve, start, tmp_path):
    lend(api, "6000", "8Gi")
    policy = write_policy(tmp_path / "policy.json", pools=[SPARE])
    start(
        "--policy", policy, "--server", serve("--kubeconfig", cluster.kubeconfig, "--policy", policy).address
    )
    create_slice(api, "s", ASKED)
    reaches(api, "s", "Granted", ASKED)
    assert status(api, "s")["nodeSelector"] == IDLE
    lend(api, "2000", "8Gi")
    reaches(api, "s", "Granted", ASKED | {"cpu": "2"})
    lend(api, "0", "0")
    reaches(api, "s", "Granted", FLOOR)
    create_slice(api, "late", None, peer="milan")
    reaches(api, "late", "InsufficientResources")


def test_a_grant_becomes_a_loan_with_its_pool_but_a_loan_is_no_claim_on_a_firm_pool(api, start, tmp_path):
    policy = write_policy(tmp_path / "policy.json", pools=[{"name": "spare"}])
    start("--policy", policy)
    create_slice(api, "s", ASKED)
    reaches(api, "s", "Granted", ASKED)
    lend(api, "3000", "8Gi")
    api.create(pod("owner", {"cpu": "8"}))
    wait_for(lambda: api.call("GET", f"{NODES}/a")["status"]["allocatable"][BATCH_CPU] == "3k")
    write_policy(policy, pools=[SPARE])
    reaches(api, "s", "Granted", ASKED | {"cpu": "3"})
    write_policy(policy, pools=[{"name": "spare"}])
    reaches(api, "s", "EarlierGrantKept", FLOOR)
    assert status(api, "s")["nodeSelector"] == IDLE
    api.delete_pod("owner")
    reaches(api, "s", "Granted", ASKED)
    assert "nodeSelector" not in status(api, "s")


def test_by_default_a_slice_gets_a_firm_pool_and_a_tainted_one_only_for_its_devices(api, start, tmp_path):
    def selecting(name):
        return {"name": name, "nodeSelector": {"matchLabels": {"pool": name}}}

    api.create(
        node("g", {GPU: "4"}, labels={"pool": "gpu"}, taints=[{"key": GPU, "effect": "NoSchedule"}]),
        node("c", labels={"pool": "plain"}),
    )
    pools = [
        selecting("gpu") | {"tolerations": [{"key": GPU, "operator": "Exists"}]},
        SPARE,
        selecting("plain"),
    ]
    start(
        "--policy",
        write_policy(tmp_path / "policy.json", pools=pools, peers=[{"id": "milan", "pools": ["gpu"]}]),
    )
    granted(api, "cpu", "1")
    create_slice(api, "device", {"cpu": "1", GPU: "1"})
    reaches(api, "device", "Granted", {"cpu": "1", GPU: "1"})
    assert [status(api, name)["nodeLabels"][POOL] for name in ("cpu", "device")] == ["plain", "gpu"]
    create_slice(api, "only-cpu", {"cpu": "1"}, peer="milan")
    assert POOL in reaches(api, "only-cpu", "UnknownPool")
    granted(api, "chosen", "1", peer="milan", annotations={POOL: "gpu"})
    ask(api, "device", **{GPU: None})
    reaches(api, "device", "Granted", {"cpu": "1", GPU: "0"})
