import json
import subprocess
import sys

import pytest

from lab.devices import DRA, DRIVER, allocated_claim, clear_devices, device_class, device_slice, gpu, store
from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader.devices.expressions import Expression
from tests.support.helpers import Peer, only_pool, run_cli, write_policy, write_snapshot

GPUS = "deviceclass.resource.kubernetes.io/gpu"
MINE, MEMORY = f'device.attributes["{DRIVER}"]', f'device.capacity["{DRIVER}"].memory'
TEN = list(range(10))


@pytest.mark.parametrize(
    ("text", "verdict"),
    [
        (f'{MEMORY}.isGreaterThan(quantity("40G")) && {MEMORY}.sub(1).isLessThan({MEMORY})', True),
        (f"{MEMORY}.asInteger() == 40 * 1024 * 1024 * 1024", True),
        ('quantity("1500m").isInteger() || isQuantity("1 core")', False),
        (
            f'{MINE}.firmware.compareTo(semver("1.2.3-rc.1")) == 1 && {MINE}.firmware == semver("1.2.3+b")',
            True,
        ),
        ('semver("v01.2", true).minor() == 2 && !isSemver("1.2")', True),
        (f'{MINE}.?absent.orValue("x") == "x" && {MINE}.model.upperAscii() == "A100"', True),
        ('"other.com" in device.attributes && device.attributes["other.com"].x', False),
        ('device.attributes["other.com"].size() == 0', True),
        ('device.attributes[?"other.com"].hasValue()', True),
        (f'sets.contains(["a100", "h100"], [{MINE}.model]) && !sets.intersects([1], [2])', True),
        (f"{MINE}.absent == 1", None),
        (f"{MINE}.firmware.isLessThan({MEMORY})", None),
        (f"{MINE}.model", None),
        ("nonsense(", None),
        (f"{TEN}.all(a, {TEN}.all(b, {TEN}.all(c, {TEN}.all(d, {TEN}.all(e, true)))))", None),
        ('cel.bind(a, "x", ' + "cel.bind(a, a + a, " * 9 + "true" + ")" * 10, None),
    ],
)
def test_an_expression_means_what_it_does_to_kubernetes_and_a_costly_one_fails(text, verdict):
    device = gpu("g")
    assert Expression(text).matches(DRIVER, device["attributes"], device["capacity"]) is verdict


def offered(tmp_path, *items, peer="", **policy):
    words = ("--snapshot", write_snapshot(tmp_path / "cluster.json", pod(), *items), "--cluster-id", peer)
    result = run_cli(
        "read", *words, "--policy", write_policy(tmp_path / "policy.json", share=100, **policy), "-o", "json"
    )
    assert result.stderr == ""
    return [each["resources"].get(GPUS) for each in json.loads(result.stdout)["pools"]]


def test_only_free_devices_of_the_latest_generation_on_usable_nodes_are_offered(tmp_path):
    tainted = gpu("t") | {"taints": [{"key": "hot", "effect": "NoSchedule"}]}
    watching = allocated_claim("admin", "a", "y")
    watching["status"]["allocation"]["devices"]["results"][0]["adminAccess"] = True
    items = [
        node("a"),
        node("b", unschedulable=True),
        device_class("gpu"),
        allocated_claim("c", "a", "x"),
        watching,
    ]
    items += [
        device_slice("new", [*map(gpu, "xyz"), tainted], pool="a", generation=2),
        device_slice("old", [gpu("o")], pool="a"),
    ]
    assert offered(tmp_path, *items, device_slice("b", [gpu("x")], pool="b")) == ["2"]
    assert offered(tmp_path, *items, peer="rome", peers=[{"id": "rome", "max": {GPUS: 1}}]) == ["1"]


def test_devices_that_nodes_share_are_offered_once(tmp_path):
    items = [node("a", ready="False"), node("b", labels={"in": "b"}), node("c"), device_class("gpu")]
    pools = [{"name": "b", "nodeSelector": {"matchLabels": {"in": "b"}}}, {"name": "rest"}]
    shared = device_slice("net", list(map(gpu, "xy")), pool="net", allNodes=True)
    assert offered(tmp_path, *items, shared, pools=pools) == ["2", None]


def test_a_peers_own_claim_does_not_shrink_its_offer_and_all_taken_is_an_explicit_0(tmp_path):
    items = [
        node("a"),
        device_class("gpu"),
        device_slice("a", [gpu("x")], pool="a"),
        pod("job", origin="rome"),
    ]
    items.append(allocated_claim("c", "a", "x", users=["job"]))
    assert [offered(tmp_path, *items, peer=peer) for peer in ("rome", "oslo")] == [["1"], ["0"]]


def test_a_malformed_slice_is_named_and_the_rest_is_read(tmp_path):
    broken = device_slice("a", [], pool="a", generation="latest")
    result = run_cli("read", "--snapshot", write_snapshot(tmp_path / "cluster.json", node(), pod(), broken))
    assert result.returncode == 0
    assert "cluster.json: items[2].spec.pool.generation: " in result.stderr


def test_the_library_is_loaded_only_for_a_cluster_with_devices(tmp_path):
    def is_loaded(*items):
        snapshot = write_snapshot(tmp_path / "cluster.json", node(), pod(), device_class("gpu"), *items)
        command = [sys.executable, "-X", "importtime", "-m", "resourcereader", "read", "--snapshot", snapshot]
        return "cel_expr_python" in subprocess.run(command, capture_output=True, text=True, check=True).stderr

    assert (is_loaded(), is_loaded(device_slice("a", [gpu("x")], pool="a"))) == (False, True)


@pytest.fixture
def with_gpus(cluster):
    store(cluster.api, node("a"), device_class("gpu"), device_slice("a", list(map(gpu, "xy")), pool="a"))
    yield cluster
    clear_devices(cluster.api)


def test_a_server_follows_claims_and_explains_them(with_gpus, serve):
    server = serve("--kubeconfig", with_gpus.kubeconfig, "--insecure-explain")
    assert only_pool(Peer(server.address).read())[GPUS] == "2"
    store(with_gpus.api, allocated_claim("both", "a", "x", "y"))
    wait_for(lambda: only_pool(Peer(server.address).read())[GPUS] == "0")
    explained = json.loads(run_cli("explain", "--kubeconfig", with_gpus.kubeconfig, "-o", "json").stdout)
    lines = explained["pools"][0]["resources"][GPUS]["lines"]
    assert [(each["step"], each["amount"]) for each in lines] == [
        ("allocatable", "2"),
        ("held_locally", "-2"),
    ]
    assert (
        "claim default/both took devices on node a" in run_cli("history", "--server", server.address).stdout
    )
    with_gpus.api.call("DELETE", f"{DRA}/namespaces/default/resourceclaims/both")
    wait_for(lambda: only_pool(Peer(server.address).read())[GPUS] == "2")


@pytest.mark.parametrize(
    "also", [(), ("resourceslices", "deviceclasses", "namespaces", "resourceclaimtemplates")]
)
def test_a_role_that_cannot_see_claims_keeps_its_offers_without_devices_and_is_told_once(
    with_gpus, serve, tmp_path, also
):
    _, token = with_gpus.service_account({kind: ["list", "watch"] for kind in ("nodes", "pods", *also)})
    server = serve("--kubeconfig", with_gpus.write_kubeconfig(tmp_path / "limited", user={"token": token}))
    assert only_pool(Peer(server.address).read()) == {"cpu": "8", "memory": "32Gi", "pods": "110"}
    assert server.output.count("resourceclaims") == server.output.count("offers have no devices") == 1
