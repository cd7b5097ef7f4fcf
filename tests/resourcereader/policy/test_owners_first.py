"""The keys that put the owner first, through the real command."""

import asyncio
import json
from datetime import UTC, datetime

import pytest
import yaml

from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader.concurrency.tasks import running
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.resources import BATCH_CPU
from resourcereader.policy import scaler
from resourcereader.policy.file import read_policy
from resourcereader.policy.scaler import Scaler
from tests.support.helpers import (
    StubReader,
    eventually,
    one_message,
    only_pool,
    pool,
    run_cli,
    write_snapshot,
)

STUCK = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
}
CANDIDATE = {"key": "DeletionCandidateOfClusterAutoscaler", "value": "1", "effect": "PreferNoSchedule"}
ZONES = "pools: [{name: x, nodeSelector: {matchLabels: {zone: x}}}, {name: y}]\n"
OFFICE = "schedules: [{days: Mon-Fri, from: 8:00, to: 18:00, timeZone: Europe/Rome, share: 20}]\n"


def nodes(**of_b):
    """40 cores."""
    return [node("a", {"cpu": "10"}, labels={"zone": "x"}), node("b", {"cpu": "30"}, **of_b)]


def waiting(name, requests, **spec):
    return pod(name, requests, on=None, status=STUCK, **spec)


@pytest.fixture
def ask(tmp_path):
    def run(command, policy, items, *flags):
        (tmp_path / "p.yaml").write_text(policy)
        sources = ("--snapshot", write_snapshot(tmp_path / "c.json", *items), "--policy", tmp_path / "p.yaml")
        result = run_cli(command, *sources, "--cluster-id", "rome", "-o", "json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["pools"]

    return run


ROME_HOLDS = [pod("job", {"cpu": "6"}, on="b", origin="rome")]
OSLO_HOLDS = [pod("job", {"cpu": "24"}, on="b", origin="oslo")]
THREE = "divide: true\npeers: [{id: rome, min: {cpu: %s}}, {id: oslo, weight: 2}, {id: bern, weight: 2}]"


@pytest.mark.parametrize(
    ("policy", "items", "offers", "step"),
    [
        ("peers: [{id: rome, max: {cpu: 25%}}]", nodes(), ["10"], "cap"),
        ("peers: [{id: rome, max: {cpu: 50%}}]", nodes(unschedulable=True), ["5"], "cap"),
        ("pools: [{reserve: {cpu: 10%}}]", [*nodes(), *OSLO_HOLDS], ["12"], "reserve"),
        ("pools: [{fixed: {cpu: 8}, reserve: {cpu: 25%}}]", [], ["6"], "reserve"),
        (ZONES + "peers: [{id: rome, totalMax: {cpu: 25%}}]", nodes(), ["2500m", "7500m"], "total_max"),
        (ZONES + "peers: [{id: rome, totalMax: {cpu: 6}}]", [*nodes(), *ROME_HOLDS], ["0", "6"], "total_max"),
        (
            "pools: [{name: x}, {name: y, capacity: idle}]\npeers: [{id: rome, totalMax: {cpu: 50%}}]",
            [node("a", {"cpu": "10", BATCH_CPU: "8000"}), pod("owner", {"cpu": "10"})],
            ["0", "5"],
            "total_max",
        ),
        (
            "resources: {cpu: {share: 10}}\npeers: [{id: rome, resources: {cpu: {share: 50}}}]",
            nodes(),
            ["20"],
            "share",
        ),
        (THREE % "20", nodes(), ["20"], "min"),
        (THREE % "25%", [*nodes(), *OSLO_HOLDS], ["10"], "min"),
        (THREE % "20", [*nodes(), *OSLO_HOLDS], ["16"], "min"),
        ("share: 25\n" + THREE % "20", nodes(), ["10"], "min"),
        ("pools: [{reserveNodes: 1}]", nodes(), ["10"], "reserve_nodes"),
        ("pools: [{reserveNodes: 1, reserve: {cpu: 1}}]", nodes(), ["9"], "reserve_nodes"),
        ("skipScaleDownCandidates: true", nodes(taints=[CANDIDATE]), ["10"], "unusable"),
        (
            "skipScaleDownCandidates: true\npools: [{skipScaleDownCandidates: false}]",
            nodes(taints=[CANDIDATE]),
            ["40"],
            "allocatable",
        ),
        (
            "pools: [{skipScaleDownCandidates: true, reserve: {cpu: 10%}}]",
            nodes(taints=[CANDIDATE]),
            ["6"],
            "reserve",
        ),
        (
            "pools: [{reserveNodes: 1}]",
            [*nodes(labels={RECLAIMED_LABEL: "true"}), node("c", {"cpu": "25"})],
            ["5"],
            "reserve_nodes",
        ),
        (
            ZONES + "reserveForPending: true",
            [*nodes(), waiting("w", {"cpu": "12"})],
            ["10", "18"],
            "reserve_for_pending",
        ),
        (
            ZONES + "reserveForPending: true",
            [*nodes(), *(waiting(name, {"cpu": "2"}, nodeSelector={"zone": "x"}) for name in "vw")],
            ["6", "30"],
            "reserve_for_pending",
        ),
    ],
)
def test_each_key_gives_its_offer_and_its_line(ask, policy, items, offers, step):
    assert [each["resources"]["cpu"] for each in ask("read", policy, items)] == offers
    explained = [each["resources"]["cpu"] for each in ask("explain", policy, items)]
    assert [each["offer"] for each in explained] == offers
    assert step in {line["step"] for each in explained for line in each["lines"]}


def test_pods_that_no_node_could_run_or_that_are_no_owners_reserve_nothing(ask):
    named = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["a"]}]}
    on_a = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [named]}}
    }
    pods = [
        waiting("huge", {"cpu": "31"}),
        waiting("elsewhere", {"cpu": "1"}, nodeSelector={"zone": "z"}),
        waiting("device", {"cpu": "1", "example.com/gpu": "1"}),
        waiting("intolerant", {"cpu": "11"}),
        waiting("too-large-for-its-node", {"cpu": "11"}, affinity=on_a, tolerations=[{"operator": "Exists"}]),
        waiting("peers", {"cpu": "1"}, origin="oslo"),
        waiting("borrower", {"cpu": "1"}, labels={"koordinator.sh/qosClass": "BE"}),
        pod("not-yet-tried", {"cpu": "1"}, on=None),
        waiting("counts", {"cpu": "3"}, affinity=on_a),
    ]
    items = [*nodes(taints=[{"key": "k", "effect": "NoSchedule"}]), *pods]
    policy = "pools: [{reserveForPending: true, tolerations: [{key: k, operator: Exists}]}]"
    assert ask("read", policy, items)[0]["resources"]["cpu"] == "37"


NIGHT = "share: 50\nschedules: [{days: [fri, Saturday], from: 22:00, to: 6am, share: 100}]"


@pytest.mark.parametrize(
    ("policy", "at", "offer"),
    [
        (OFFICE, "2026-03-27T06:59:59Z", "40"),
        (OFFICE, "2026-03-27T07:00:00Z", "8"),
        (OFFICE, "2026-03-27T17:00:00Z", "40"),
        (OFFICE, "2026-03-28T12:00:00Z", "40"),
        (OFFICE, "2026-03-30T06:00:00Z", "8"),
        (OFFICE, "2026-03-30T18:30:00+02:00", "40"),
        (NIGHT, "2026-03-27T05:00Z", "20"),
        (NIGHT, "2026-03-29T05:59Z", "40"),
        (NIGHT, "2026-03-29T22:00Z", "20"),
        (OFFICE + "peers: [{id: rome, share: 50}]", "2026-03-27T12:00Z", "20"),
        ("peers: [{id: rome, schedules: [{days: fri, share: 10}]}]", "2026-03-27T12:00Z", "4"),
        ("pools: [{schedules: [{share: 30}, {share: 10}]}]", "2026-03-27T12:00Z", "12"),
    ],
)
def test_a_window_replaces_the_share_beside_it(ask, policy, at, offer):
    assert ask("read", policy, nodes(), "--at", at)[0]["resources"]["cpu"] == offer


async def test_a_window_that_opens_is_announced(tmp_path, monkeypatch):
    (tmp_path / "p.yaml").write_text(OFFICE)
    now = [datetime(2026, 3, 30, 5, 59, 59, 990_000, UTC).timestamp()]
    monkeypatch.setattr(scaler, "time", type("Clock", (), {"time": lambda: now[0]}))
    reader, heard = Scaler(StubReader(pool(cpu="10"))), []
    reader.apply(read_policy(str(tmp_path / "p.yaml")))
    reader.register(heard.append)
    async with running(reader.follow_schedules()):
        await asyncio.sleep(0.05)
        assert (heard, only_pool(await reader.read("rome"))) == ([], {"cpu": "10"})
        now[0] += 1
        await eventually(lambda: heard)
    assert only_pool(await reader.read("rome")) == {"cpu": "2"}


def test_overuse_shows_in_explain_and_in_a_metric(ask, tmp_path, serve):
    (pool,) = ask("explain", "share: 10", [*nodes(), *ROME_HOLDS])
    assert (pool["resources"]["cpu"]["offer"], pool["resources"]["cpu"]["overuse"]) == ("6", "2")
    assert "overuse" not in pool["resources"]["pods"]
    server = serve("--snapshot", tmp_path / "c.json", "--policy", tmp_path / "p.yaml", "--insecure-explain")
    assert wait_for(lambda: server.metric('peer_overuse{peer="rome",pool="",resource="cpu"}')) == 2
    shown = run_cli("explain", "--server", server.address, "--cluster-id", "rome").stdout
    assert "holds 2 cores beyond its entitlement" in shown


def test_diff_lists_only_what_changes_and_warns_of_pods_that_would_be_over(tmp_path):
    (old := tmp_path / "old.yaml").write_text("peers: [{id: bern, share: 0}]")
    values = {
        "image": {"tag": "1"},
        "policy": {"resources": {"cpu": {"share": 10}}, "peers": [{"id": "bern", "share": 0}]},
    }
    (new := tmp_path / "values.yaml").write_text(yaml.safe_dump(values))
    source = ("--snapshot", write_snapshot(tmp_path / "c.json", *nodes(), *ROME_HOLDS))
    result = run_cli("diff", old, new, *source, "-o", "json")
    assert json.loads(result.stdout)["changes"] == [
        {"peer": "rome", "pool": "", "resource": "cpu", "old": "40", "new": "6"},
        {"peer": "", "pool": "", "resource": "cpu", "old": "34", "new": "3400m"},
    ]
    assert "rome would hold 2 cores (cpu) more than" in result.stderr
    assert run_cli("diff", old, old, *source).stdout == "No offer changes.\n"
    new.write_text("pools: [{nodeSelector: {matchLabels: {zone: x}}}]")
    assert "rome would hold 6 cores (cpu) outside" in run_cli("diff", old, new, *source).stderr


@pytest.mark.parametrize(
    ("policy", "warning"),
    [
        ("peers: [{id: a, min: {cpu: 1}}]", "peers[0].min: has no effect without divide"),
        ("divide: true\npeers: [{id: a, min: {cpu: 2}, max: {cpu: 1}}]", "min.cpu: is more than its max"),
        ("peers: [{id: a, max: {cpu: 100%}}]", "max.cpu: has no effect"),
        ("peers: [{id: a, max: {cpu: 9}, totalMax: {cpu: 8}}]", "max.cpu: has no effect, because totalMax"),
        ("peers: [{id: a, max: {cpu: 8}, totalMax: {cpu: 9}}]", "totalMax.cpu: has no effect"),
        (
            "pools: [{fixed: {cpu: 8, memory: 1Gi, pods: 9}}]\npeers: [{id: a, max: {cpu: 9}}]",
            "max.cpu: has no effect",
        ),
        (OFFICE + "pools: [{share: 5}]", "schedules: has no effect"),
        (
            "schedules: [{from: 22:00, to: 6:00, share: 5}, {from: 1:00, to: 2:00, share: 9}]",
            "schedules[1]: has no effect",
        ),
    ],
)
def test_check_warns_of_a_limit_that_can_have_no_effect(tmp_path, policy, warning):
    config_map = {"kind": "ConfigMap", "metadata": {"name": "p"}, "data": {"policy.yaml": policy}}
    (tmp_path / "p.yaml").write_text(yaml.safe_dump_all([{"kind": "Service"}, config_map]))
    result = run_cli("check", tmp_path / "p.yaml")
    assert (result.returncode, result.stderr.count("Warning"), warning in result.stderr) == (0, 1, True), (
        result.stderr
    )


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ("schedules: [{share: 1, days: [t]}]", "schedules[0].days: 't' is not a day"),
        ("schedules: [{share: 1, from: 25:00}]", "schedules[0].from: '25:00' is not a time of day"),
        ("schedules: [{share: 1, from: 8:00, to: 8:00}]", "leave no time between them"),
        ("schedules: [{share: 1, timeZone: Europe/Roma}]", "did you mean 'Europe/Rome'?"),
        ("schedules: [{share: 1, timeZone: ../x}]", "is not a time zone"),
        (
            "policy: {peers: [{id: a, max: {cpu: 101%}}]}",
            "policy.peers[0].max.cpu: '101%' is not a percentage",
        ),
        ("pools: [{fixed: {cpu: 1}, reserveNodes: 1}]", "has both fixed and reserveNodes"),
        ("image: {tag: x}", "has no key called policy"),
    ],
)
def test_a_bad_value_is_named(tmp_path, policy, message):
    (tmp_path / "p.yaml").write_text(policy)
    assert message in one_message(run_cli("check", tmp_path / "p.yaml"))
