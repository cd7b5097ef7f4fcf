"""What an idle pool offers, alone and beside a firm one."""

import json
from collections import Counter

from hypothesis import given

from lab.objects import node, pod
from resourcereader.accounting.ledger import Ledger, NodePool
from resourcereader.model.changes import changes_between
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_clients import Client
from tests.support.helpers import by_pool, one_message, run_cli, write_policy, write_snapshot
from tests.support.offer_cases import GPU
from tests.support.strategies import events

FIRM, SPARE = {"name": "firm"}, {"name": "spare", "capacity": "idle"}
LENDER = node("a", {BATCH_CPU: "5000", BATCH_MEMORY: "20Gi", GPU: "5", "pods": "101"})
OWNER = pod("owner", {"cpu": "6", "memory": "24Gi"})


def source(tmp_path, *items, **policy):
    return (
        "--snapshot",
        write_snapshot(tmp_path / "c.json", *items),
        "--policy",
        write_policy(tmp_path / "p.json", **policy),
    )


def offered(flags, peer="rome"):
    pools = json.loads(run_cli("read", *flags, "--cluster-id", peer, "-o", "json").stdout)["pools"]
    return {each["name"]: each["resources"] for each in pools}


def test_alone_it_offers_the_whole_loan_and_beside_a_firm_pool_what_exceeds_the_free(tmp_path):
    assert offered(source(tmp_path, LENDER, OWNER, pools=[SPARE])) == {
        "spare": {"cpu": "5", "memory": "20Gi", "pods": "100", GPU: "5"}
    }
    assert offered(source(tmp_path, LENDER, OWNER, pools=[FIRM, SPARE])) == {
        "firm": {"cpu": "2", "memory": "8Gi", "pods": "40", GPU: "2"},
        "spare": {"cpu": "3", "memory": "12Gi", "pods": "60", GPU: "3"},
    }


def test_nothing_is_left_to_a_pool_that_does_not_tolerate_the_node(tmp_path):
    tainted = LENDER | {"spec": {"taints": [{"key": GPU, "effect": "NoSchedule"}]}}
    pools = offered(source(tmp_path, tainted, OWNER, pools=[FIRM | {"tolerations": [{"key": GPU}]}, SPARE]))
    assert [each[GPU] for each in pools.values()] == ["5", "0"]


def test_a_peers_borrowers_leave_its_offer_as_it_was_and_lower_that_of_others(tmp_path):
    before = offered(source(tmp_path, LENDER, OWNER, pools=[FIRM, SPARE]))
    job = pod("job", {BATCH_CPU: "1000", BATCH_MEMORY: "2Gi", GPU: "1"}, origin="rome")
    flags = source(tmp_path, LENDER, OWNER, job, pools=[FIRM, SPARE])
    assert offered(flags) == before
    assert offered(flags, "oslo") == before | {
        "spare": {"cpu": "2", "memory": "10Gi", "pods": "59", GPU: "2"}
    }


def test_an_open_pool_keeps_a_floor_and_a_closed_one_is_zero_or_left_out(tmp_path):
    policy = {"pools": [FIRM, SPARE], "peers": [{"id": "oslo", "pools": ["firm"]}]}
    flags = source(tmp_path, node(), **policy)
    assert offered(flags)["spare"] == {"cpu": "1m", "memory": "1Mi", "pods": "0"}
    assert set(offered(flags, "oslo")["spare"].values()) == {"0"}
    assert list(offered(source(tmp_path, node(), **policy, omitClosedPools=True), "oslo")) == ["firm"]


def test_explain_names_the_loan_and_its_lines_add_up(tmp_path):
    flags = source(tmp_path, LENDER, OWNER, pools=[FIRM, SPARE], share=50)
    _, spare = json.loads(run_cli("explain", *flags, "-o", "json").stdout)["pools"]
    lines = {
        name: [(each["step"], each["amount"]) for each in spare["resources"][name]["lines"]]
        for name in ("cpu", "pods")
    }
    assert (spare["capacity"], lines) == (
        "idle",
        {
            "cpu": [("lent", "5"), ("batch_overlap", "-2"), ("share", "-1500m")],
            "pods": [("allocatable", "101"), ("held_locally", "-1"), ("other_pool", "-40"), ("share", "-30")],
        },
    )


def test_fit_judges_a_peers_pod_as_it_would_arrive(tmp_path):
    wanted = pod("p", {"cpu": "1"}, on=None, nodeSelector={"liqo.io/type": "virtual-node"})
    flags = (
        "fit",
        "-",
        *source(tmp_path, LENDER, OWNER, pools=[FIRM, SPARE]),
        "--cluster-id",
        "rome",
        "-o",
        "json",
    )
    arriving, written = (
        json.loads(run_cli(*flags, *more, input=json.dumps(wanted)).stdout) for more in ((), ["--as-written"])
    )
    assert ([each["replicas"] for each in arriving["pools"]], arriving["dropped"]) == (
        [2, 3],
        ["nodeSelector"],
    )
    assert written["replicas"] == 0


def test_a_chained_server_keeps_the_floor_under_its_own_share(tmp_path, serve):
    upstream = serve(*source(tmp_path, node(), pools=[SPARE]))
    with Client(serve("--upstream", upstream.address, "--share", 10).address) as client:
        assert by_pool(client.read("rome"))["spare"] == {"cpu": "1m", "memory": "1Mi", "pods": "11"}


def test_only_a_pool_of_nodes_can_be_idle():
    policy = json.dumps({"pools": [SPARE | {"fixed": {"cpu": "1"}}]})
    assert "pools[0].capacity: only a pool of nodes" in one_message(run_cli("check", "-", input=policy))


@given(events)
def test_the_two_pools_together_offer_what_one_pool_with_batch_resources_does(batches):
    both, one, stores = Ledger([NodePool(), NodePool(is_idle=True)]), Ledger(), {"node": {}, "pod": {}}
    for kind, batch in batches:
        changes = []
        for key, new in batch:
            changes += changes_between(stores[kind].pop(key, None), new)
            stores[kind].update({key: new} if new else {})
        for book in (both, one):
            (book.apply_nodes if kind == "node" else book.apply_pods)(changes)
        firm, idle = (Counter(each.free) for each in both.totals)
        idle[BATCH_CPU] = idle.pop("cpu", 0)
        assert firm + idle == +Counter(one.totals[0].free)
