import json
from dataclasses import replace

import pytest
import yaml

from lab.objects import container, node, pod
from resourcereader import InputError
from resourcereader.advice.demand import demand_of
from resourcereader.advice.manifest import demand_of_json, workload_json
from resourcereader.advice.placement.rules import Rules
from resourcereader.wire.advice_pb2 import FitRequest
from resourcereader_clients import AsyncClient, Client
from tests.support.helpers import Peer, one_message, run_cli, status_of, write_policy, write_snapshot
from tests.support.offer_cases import BATCH_CPU

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"


def wants(cpu="1", **spec):
    return pod("new", {"cpu": cpu}, on=None, **spec)


def workload(kind, name="w", **spec):
    return {"kind": kind, "metadata": {"name": name}, "spec": {"template": {"spec": wants()["spec"]}, **spec}}


def required_nodes(*terms):
    return {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}


@pytest.fixture
def source(tmp_path):
    """Eight nodes with 5 cores free on each, one core of which rome holds on the first."""
    nodes = [node(f"n{number}", {"cpu": "5"}, labels={"zone": "xy"[number % 2]}) for number in range(8)]
    snapshot = write_snapshot(tmp_path / "c.json", *nodes, pod("p", {"cpu": "1"}, on="n0", origin="rome"))
    return (
        "--snapshot",
        snapshot,
        "--policy",
        write_policy(tmp_path / "p.json", peers=[{"id": "rome", "share": 25}]),
    )


def test_fragmentation_and_the_offer_each_limit_and_are_named(serve, source):
    with Client(serve(*source, "--insecure-explain").address) as client:
        (large,) = client.fit(wants("8"), "oslo").pools
        (small,) = client.fit(wants("1"), "rome").pools
        zoned = client.fit(yaml.safe_dump(wants("2", nodeSelector={"zone": "y"})), "oslo", as_written=True)
    assert (large.replicas, large.within_offer, large.limited_by) == (0, 4, ("nodes: cpu",))
    assert (small.replicas, small.room.replicas, small.limited_by) == (9, 39, ("offer: cpu",))
    assert (zoned.replicas, zoned.upper_bound, zoned.pools[0].room.limits) == (
        8,
        False,
        {"cpu": 4, "node selector": 4},
    )


async def test_a_caller_who_may_not_explain_learns_nothing_of_the_nodes(serve, source):
    async with AsyncClient(serve(*source).address) as client:
        (pool,) = (await client.fit(wants("1"), "rome")).pools
        (probe,) = (await client.fit(wants("20"), "rome")).pools
    assert (pool.replicas, pool.room, probe.limited_by) == (9, None, ("offer: cpu",))


def test_the_command_gives_the_same_answer_from_a_server_and_from_files(serve, source, tmp_path):
    file = tmp_path / "app.yaml"
    file.write_text(
        yaml.safe_dump_all([{"kind": "Service", "spec": {}}, workload("Deployment")]), encoding="utf-16"
    )
    printed = run_cli("fit", file, *source, "-o", "json").stdout
    assert (
        printed
        == run_cli("fit", file, "--server", serve(*source, "--insecure-explain").address, "-o", "json").stdout
    )
    assert (json.loads(printed)["replicas"], json.loads(printed)["upperBound"]) == (39, False)
    table = run_cli("fit", "-", *source, input=json.dumps(wants(resourceClaims=[{"name": "gpu"}]))).stdout
    assert table.startswith("At most 39 replicas fit.")
    assert "upper bound: resource claims" in table


def test_pools_without_nodes_give_an_upper_bound_and_batch_pods_stay_within_the_offer(tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node("a", {BATCH_CPU: "5000"}), pod("p", {"cpu": "6"}))
    pools = [{"name": "nodes"}, {"name": "burst", "fixed": {"cpu": 10, "pods": 3}}]
    source = (
        "--snapshot",
        snapshot,
        "--policy",
        write_policy(tmp_path / "p.json", pools=pools),
        "-o",
        "json",
    )

    def answer(manifest):
        fit = json.loads(run_cli("fit", "-", *source, input=json.dumps(manifest)).stdout)
        return fit["upperBound"], [(each["replicas"], each["limitedBy"][0]) for each in fit["pools"]]

    assert answer(wants()) == (True, [(2, "offer: cpu"), (3, "offer: pods")])
    assert answer(pod("b", {BATCH_CPU: "1000"}, on=None)) == (
        False,
        [(3, f"offer: {BATCH_CPU}"), (0, f"offer: {BATCH_CPU}")],
    )


@pytest.mark.parametrize(
    "manifest",
    [
        *map(workload, ("Deployment", "StatefulSet", "Job", "Rollout")),
        {"kind": "CronJob", "spec": {"jobTemplate": workload("Job")}},
        {"kind": "PodTemplate", "template": wants()},
        {"kind": "List", "items": [wants()]},
        wants()
        | {"status": {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "9"}}}]}},
    ],
    ids=lambda manifest: manifest["kind"],
)
def test_finds_the_pod_in_any_workload(manifest):
    assert replace(demand_of_json(workload_json(manifest)), rules=Rules()) == demand_of(wants())


def ports(**port):
    return [container("app", {}, ports=[{"containerPort": 80, **port}])]


@pytest.mark.parametrize(
    ("manifest", "named"),
    [
        (wants(affinity={"podAffinity": {REQUIRED: [{}]}}), "pod affinity"),
        (wants(affinity={"podAntiAffinity": {REQUIRED: [{}]}}), "pod anti-affinity"),
        (wants(topologySpreadConstraints=[{"whenUnsatisfiable": "DoNotSchedule"}]), "topology spread"),
        (wants(volumes=[{"name": "v", "persistentVolumeClaim": {}}]), "volumes"),
        (workload("StatefulSet", volumeClaimTemplates=[{}]), "volumes"),
        (wants(resourceClaims=[{}]), "resource claims"),
        (wants(runtimeClassName="kata"), "runtime class"),
        (wants(schedulingGates=[{}]), "scheduling gates"),
        (wants(schedulerName="volcano"), "another scheduler"),
        (workload("DaemonSet"), "one pod a node"),
        (wants(containers=ports(hostPort=0), volumes=[{"name": "v", "emptyDir": {}}]), None),
        (wants(affinity={"podAntiAffinity": {REQUIRED.replace("required", "preferred"): [{}]}}), None),
        (wants(topologySpreadConstraints=[{"whenUnsatisfiable": "ScheduleAnyway"}]), None),
    ],
)
def test_names_each_constraint_that_it_does_not_evaluate(manifest, named):
    assert demand_of_json(workload_json(manifest)).not_evaluated == ((named,) if named else ())


@pytest.mark.parametrize(
    ("manifest", "cause"),
    [
        ({"kind": "Service"}, "holds no Pod"),
        ({"kind": "Pod", "spec": {"containers": []}}, "spec: has no containers"),
        (wants("1 core"), "spec.containers[0].resources.requests.cpu: '1 core' is not a quantity"),
        (
            wants(tolerations=[{"key": "k", "operator": "exists"}]),
            "spec.tolerations[0].operator: 'exists' is not allowed",
        ),
        (
            wants(affinity=required_nodes({"matchLabels": {}})),
            "nodeSelectorTerms[0].matchLabels: unknown key",
        ),
        (
            wants(
                affinity=required_nodes(
                    *[{"matchExpressions": [{"key": "k", "operator": "Exists"}] * 60}] * 3
                )
            ),
            "more than 128",
        ),
        (wants(containers=[{"resources": {"request": {}}}]), "containers[0].resources.request: unknown key"),
        (wants(affinity={"nodeAffinity": {"requiredDuringScheduling": {}}}), "did you mean 'required"),
        (wants(containers=[{"resource": {}}]), "containers[0].resource: unknown key; did you mean"),
        (wants(nodeselector={"a": "b"}), "spec.nodeselector: unknown key; did you mean 'nodeSelector'"),
        (wants(hostname="x" * 600_000), "larger than the limit of 512 KiB"),
    ],
)
def test_a_bad_manifest_names_the_field(manifest, cause):
    with pytest.raises(InputError) as caught:
        workload_json(manifest)
    assert cause in str(caught.value)


def test_several_workloads_need_a_choice(source, tmp_path):
    (tmp_path / "two").write_text(yaml.safe_dump_all([workload("Job", "a"), wants("8")]))
    assert f"{tmp_path}/two: holds 'Job/a', 'Pod/new'; choose one" in one_message(
        run_cli("fit", tmp_path / "two", *source)
    )
    assert run_cli("fit", tmp_path / "two", *source, "--workload", "Pod/new").stdout.startswith(
        "0 replicas fit"
    )


def test_the_server_checks_the_workload_itself(serve, source):
    peer = Peer(serve(*source).address)
    for text in ("", "kind: Pod", "[" * 100_000, '{"kind": "Pod", "spec": 1}', json.dumps(wants("-1"))):
        assert (
            status_of(lambda text=text: peer.call("Fit", FitRequest(workload=text).SerializeToString()))
            == "INVALID_ARGUMENT"
        )
