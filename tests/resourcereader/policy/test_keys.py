"""Each key of the policy file, through the real server."""

import pytest

from lab.objects import node, pod
from lab.processes import wait_for
from lab.server import Server
from tests.support.helpers import Peer, by_pool, write_policy, write_snapshot
from tests.support.offer_cases import GPU

CLUSTER = [
    node("a", {"cpu": "40"}, labels={"zone": "x", "generation": "3"}),
    node("b", {"cpu": "60"}, labels={"zone": "y", "generation": "5"}),
    node(
        "g",
        {"cpu": "10", GPU: "1"},
        labels={"accelerator": "a100"},
        taints=[{"key": GPU, "value": "yes", "effect": "NoSchedule"}],
    ),
    pod("local", {"cpu": "10"}, on="a"),
    pod("romes", {"cpu": "10"}, on="b", origin="rome"),
]
TOLERANT = "tolerations: [{operator: Exists}]"

# The policy, and for each peer its offer as {pool: cpu} or {pool: {resource: amount}}.
# In all, 80 cores are free and rome holds 10.
CASES = {
    "no keys": ("{}", {"rome": {"": "90"}, "oslo": {"": "80"}}),
    "share": ("share: 50", {"rome": {"": "45"}, "oslo": {"": "40"}}),
    "share with a sign": ("share: 12.5%", {"oslo": {"": "10"}}),
    "one GPU at 90%": (f"share: 90\npools: [{{{TOLERANT}}}]", {"oslo": {"": {GPU: "0"}}}),
    "resources": (
        f"share: 90\nresources: {{{GPU}: {{share: 100}}}}\npools: [{{{TOLERANT}}}]",
        {"oslo": {"": {GPU: "1", "cpu": "81"}}},
    ),
    "a resource that only the policy names": (
        "resources: {example.com/fpga: {}}",
        {"oslo": {"": {"example.com/fpga": "0"}}},
    ),
    "unknownPeers allow": ("unknownPeers: allow\npeers: [{id: rome}]", {"oslo": {"": "80"}}),
    "unknownPeers deny": (
        "unknownPeers: deny\npeers: [{id: oslo}]",
        {"oslo": {"": "80"}, "rome": {"": "0"}, "": {"": "0"}},
    ),
    "name, prefix and matchLabels; the first pool wins": (
        "pools: [{name: x, nodeSelector: {matchLabels: {zone: x}}}, {prefix: rest, "
        "nodeSelector: {}}, {name: empty}]",
        {"rome": {"x": "30", "rest": "60", "empty": "0"}, "oslo": {"x": "30", "rest": "50", "empty": "0"}},
    ),
    "matchExpressions; a node in no pool is not offered": (
        "pools: [{name: new, nodeSelector: {matchExpressions: [{key: generation, operator: Gt, "
        "values: [4]}]}}]",
        {"oslo": {"new": "50"}},
    ),
    "tolerations": (
        f"pools: [{{name: g, nodeSelector: {{matchLabels: {{accelerator: a100}}}}, "
        f"tolerations: [{{key: {GPU}, value: yes}}]}}]",
        {"oslo": {"g": {"cpu": "10", GPU: "1"}}},
    ),
    "a toleration of another effect": (
        f"pools: [{{tolerations: [{{key: {GPU}, operator: Exists, effect: NoExecute}}]}}]",
        {"oslo": {"": "80"}},
    ),
    "reserve comes before the share": (
        "share: 50\npools: [{reserve: {cpu: 20}}]",
        {"rome": {"": "35"}, "oslo": {"": "30"}},
    ),
    "reserve never cuts under own": (
        "pools: [{reserve: {cpu: 500}}]",
        {"rome": {"": "10"}, "oslo": {"": "0"}},
    ),
    "fixed": (
        "share: 50\npools: [{name: n}, {name: burst, fixed: {cpu: 64, memory: 256Gi, pods: 110}}]",
        {"oslo": {"n": "40", "burst": {"cpu": "32", "memory": "128Gi"}}},
    ),
    "pool share beats the top level": ("share: 10\npools: [{share: 50}]", {"oslo": {"": "40"}}),
    "peer share beats the pool's": (
        "pools: [{share: 50}]\npeers: [{id: oslo, share: 25}]",
        {"oslo": {"": "20"}, "lima": {"": "40"}},
    ),
    "resource share beats the peer's": (
        "resources: {cpu: {share: 10}}\npeers: [{id: oslo, share: 50}]",
        {"oslo": {"": {"cpu": "8", "memory": "32Gi"}}},
    ),
    "a peer's 0 beats all": (
        "resources: {cpu: {share: 100}}\npeers: [{id: oslo, share: 0}, {id: rome, share: 0}]",
        {"oslo": {"": "0"}, "rome": {"": "10"}},
    ),
    "a pool's 0 beats all": (
        "resources: {cpu: {share: 100}}\npools: [{share: 0}]\npeers: [{id: oslo, share: 100}]",
        {"oslo": {"": "0"}},
    ),
    "max applies in each pool, also under own": (
        "pools: [{name: x, nodeSelector: {matchLabels: {zone: x}}}, {name: y}]\n"
        "peers: [{id: oslo, max: {cpu: 35}}, {id: rome, max: {cpu: 2.5}}]",
        {"oslo": {"x": "30", "y": "35"}, "rome": {"x": "2500m", "y": "2500m"}},
    ),
    "peer pools": (
        "pools: [{name: x, nodeSelector: {matchLabels: {zone: x}}}, {prefix: y}]\n"
        "peers: [{id: oslo, pools: [y]}, {id: lima, pools: []}]",
        {"oslo": {"x": "0", "y": "50"}, "lima": {"x": "0", "y": "0"}, "rome": {"x": "30", "y": "60"}},
    ),
    "divide and weight": (
        "divide: true\npeers: [{id: rome, weight: 2}, {id: oslo}]",
        {"rome": {"": "60"}, "oslo": {"": "30"}, "lima": {"": "0"}},
    ),
    "divide with share and reserve": (
        "divide: true\nshare: 50\npools: [{reserve: {cpu: 10}}]\npeers: [{id: rome}, {id: oslo}]",
        {"rome": {"": "20"}, "oslo": {"": "20"}},
    ),
    "divide when a peer holds more than its part": (
        "divide: true\n"
        "peers: [{id: rome, weight: 0.5}, {id: oslo, weight: 22.125}, {id: lima, weight: 22.125}]",
        {"rome": {"": "10"}, "oslo": {"": "40"}, "lima": {"": "40"}},
    ),
    "divide gives no weight to a peer that is kept out": (
        "divide: true\npeers: [{id: rome}, {id: oslo, pools: []}, {id: lima, share: 0}]",
        {"rome": {"": "90"}},
    ),
    "divide a fixed pool": (
        "divide: true\npools: [{fixed: {cpu: 10}}]\npeers: [{id: rome}, {id: oslo, weight: 2}]",
        {"rome": {"": "3333m"}, "oslo": {"": "6666m"}},
    ),
}


@pytest.fixture(scope="module")
def apply_policy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("keys")
    policy = write_policy(folder / "policy.yaml")
    with Server(
        folder, "--snapshot", write_snapshot(folder / "c.json", *CLUSTER), "--policy", policy
    ) as server:
        server.wait_until_ready()

        def apply(text):
            reloads = server.output.count("reloaded")
            policy.write_text(text)
            wait_for(lambda: server.output.count("reloaded") > reloads)
            return Peer(server.address)

        yield apply


@pytest.mark.parametrize("case", CASES)
def test_key(apply_policy, case):
    text, expected_by_peer = CASES[case]
    peer = apply_policy(text)
    for cluster_id, expected in expected_by_peer.items():
        peer.remove(cluster_id)
        offer = by_pool(peer.read(cluster_id))
        # The anonymous peer cannot be removed, so it keeps the zeros of earlier cases.
        assert cluster_id == "" or list(offer) == list(expected)
        for name, amounts in expected.items():
            amounts = {"cpu": amounts} if isinstance(amounts, str) else amounts
            assert {resource: offer[name][resource] for resource in amounts} == amounts, (cluster_id, name)


def test_name_and_prefix_reach_their_own_fields(apply_policy):
    peer = apply_policy("pools: [{name: a}, {prefix: a}]")
    assert [(pool.name, pool.prefix) for pool in peer.read("newcomer").pools] == [("a", ""), ("", "a")]


def test_the_share_flag_overrides_only_the_top_level(serve, tmp_path):
    policy = write_policy(tmp_path / "p.json", share=10, peers=[{"id": "oslo", "share": 25}])
    peer = Peer(
        serve(
            "--snapshot", write_snapshot(tmp_path / "c.json", node()), "--policy", policy, "--share", 50
        ).address
    )
    assert (peer.cpu("rome"), peer.cpu("oslo")) == ("4", "2")
