import asyncio
import json
from contextlib import asynccontextmanager

import pytest

from lab.cluster import NODES
from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader.concurrency.tasks import running
from resourcereader.model.reports import AGENT_LABEL, Report
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader.policy.file import parse_policy
from resourcereader_clients import Client
from resourcereader_clients.fleet import record as change_record
from resourcereader_clients.fleet.chronicle import Chronicle
from resourcereader_clients.fleet.record import ChangeRecord, Entry
from resourcereader_clients.readers.assembly import ChainSettings, open_chain
from tests.support.helpers import eventually, one_message, record, run_cli, write_policy, write_snapshot

TAINT = {"key": "repair", "effect": "NoSchedule"}
LENT = {BATCH_CPU: "4000", BATCH_MEMORY: "4Gi"}


def of_cpu(history):
    return [(str(each.old), str(each.new), each.cause) for each in history.changes if each.resource == "cpu"]


@pytest.fixture
def recording(tmp_path):
    @asynccontextmanager
    async def start(*items, policy="share: 100"):
        settings = ChainSettings(snapshot=str(write_snapshot(tmp_path / "cluster.json", *items)))
        async with open_chain(settings, parse_policy(policy)) as chain:
            chronicle = Chronicle(chain)
            async with running(chronicle.run()):
                await chain.until_read(5)
                await asyncio.sleep(0.1)

                async def changes(peer="rome", count=1):
                    await eventually(lambda: len(of_cpu(chronicle.history(peer))) >= count)
                    return of_cpu(chronicle.history(peer))

                yield chain, changes

    return start


@pytest.mark.parametrize(
    ("after", "new", "cause"),
    [
        (node(unschedulable=True), "8", "node a was cordoned"),
        (node(ready="False"), "8", "node a became not ready"),
        (node(taints=[TAINT]), "8", "node a was tainted with repair"),
        (node(labels={"resourcereader.io/reclaimed": "x"}), "8", "node a was reclaimed"),
        (node(labels={"out": "yes"}), "8", "node a was relabelled"),
        (node(resources={"cpu": "6"}), "14", "node a changed its allocatable"),
        (None, "8", "node a was removed"),
    ],
)
async def test_a_cause_names_the_node_and_what_happened(recording, after, new, cause):
    policy = "pools: [{nodeSelector: {matchExpressions: [{key: out, operator: DoesNotExist}]}}]"
    async with recording(node(), node("b"), policy=policy) as (chain, changes):
        chain.monitor.apply_nodes([(record(node()), after and record(after))])
        assert await changes() == [("16", new, cause)]


async def test_of_events_that_come_together_it_names_the_one_that_moved_this_peers_offer_most(recording):
    async with recording(*map(node, "abc")) as (chain, changes):
        pods = (
            pod("small", {"cpu": "1"}),
            pod("large", {"cpu": "2"}, on="b"),
            pod("own", {"cpu": "4"}, on="c", origin="rome"),
        )
        chain.monitor.apply_pods([(None, record(each)) for each in pods])
        among = ", among changes on 3 nodes"
        assert await changes("rome") == [("24", "21", f"pod default/large was bound to node b{among}")]
        assert await changes("oslo") == [
            ("24", "17", f"pod default/own of peer rome was bound to node c{among}")
        ]


async def test_a_peers_history_begins_as_any_peers_and_goes_its_own_way_once_it_has_pods(recording):
    async with recording(node()) as (chain, changes):
        chain.monitor.apply_pods([(None, record(pod("job", {"cpu": "1"})))])
        await changes()
        chain.monitor.apply_pods([(None, record(pod("own", {"cpu": "2"}, origin="rome")))])
        await changes("oslo", 2)
        chain.monitor.apply_pods([(record(pod("job", {"cpu": "1"})), None)])
        assert await changes("rome", 2) == [
            ("8", "7", "pod default/job was bound to node a"),
            ("7", "8", "pod default/job ended on node a"),
        ]


async def test_the_policy_and_a_reclaim_are_causes(recording):
    async with recording(node()) as (chain, changes):
        chain.apply(parse_policy("share: 50"))
        await changes()
        chain.reader.set_reclaimed(frozenset({"rome"}))
        assert await changes(count=2) == [
            ("8", "4", "the policy was changed"),
            ("4", "0", "peer rome was reclaimed"),
        ]


async def test_an_agents_reason_reaches_the_history_and_so_does_its_silence(recording):
    lender = node(resources=LENT, labels={AGENT_LABEL: "true"})
    async with recording(lender, policy="pools: [{capacity: idle}]") as (chain, changes):
        reports, lent = chain.monitor.reports, {"node": "a", "millicores": 4000, "memory_bytes": 4 << 30}
        reports.accept(Report(**lent, made_at=1, under_pressure=True, reason="memory is short"), 0)
        await changes()
        reports.accept(Report(**lent, made_at=2), 1)
        await changes(count=2)
        reports.expire(100)
        assert await changes(count=3) == [
            ("4", "1m", "the agent on node a withdrew its loan: memory is short"),
            ("1m", "4", "the agent on node a lent more"),
            ("4", "1m", "the agent on node a went silent"),
        ]


async def test_an_outage_is_no_change_and_what_happened_in_it_explains_the_next_offer(recording):
    async with recording(node()) as (chain, changes):
        chain.monitor.set_unknown("away")
        chain.monitor.apply_pods([(None, record(pod("job", {"cpu": "1"})))])
        await asyncio.sleep(0.1)
        chain.monitor.set_unknown(None)
        assert await changes() == [("8", "7", "pod default/job was bound to node a")]


def test_a_large_drop_outlasts_a_night_of_small_changes():
    kept = ChangeRecord()
    kept.add("rome", ("", "cpu"), drop := Entry(0, 100_000, 36_000, "nodes went"))
    for tick in range(1, 8 * 3600):
        kept.add("rome", ("", "cpu"), last := Entry(tick, 36_000, 37_000, "churn"))
    entries = [each for _, each in kept.of("rome")]
    assert (entries[0], entries[-1]) == (drop, last)
    assert len(entries) <= change_record.MAX_CHANGES_A_SERIES
    assert len(entries) + kept.forgotten["rome"] == 8 * 3600


def test_series_that_were_filled_first_make_room_for_later_ones():
    kept, peers = ChangeRecord(), [str(number) for number in range(100)]
    for peer in peers:
        for tick in range(2000):
            kept.add(peer, ("", "cpu"), Entry(tick, 1, 2, ""))
    assert sum(1 for peer in peers for _ in kept.of(peer)) <= 1.25 * change_record.MAX_CHANGES


def test_the_command_tells_of_a_real_cluster_for_a_peer_that_never_called(cluster, serve, tmp_path):
    cluster.api.create(node("a"), node("b"))
    policy = write_policy(tmp_path / "policy.json", unknownPeers="deny", peers=[{"id": "rome", "share": 50}])
    server = serve("--kubeconfig", cluster.kubeconfig, "--policy", policy, "--insecure-explain")
    cluster.api.call("PATCH", f"{NODES}/a", {"spec": {"unschedulable": True}})
    asking = ("history", "--server", server.address, "--cluster-id", "rome")
    changes = wait_for(lambda: json.loads(run_cli(*asking, "-o", "json").stdout)["changes"])
    time = changes[0].pop("time")
    assert changes[0] == {
        "pool": "",
        "resource": "cpu",
        "old": "8",
        "new": "4",
        "cause": "node a was cordoned",
    }
    assert "node a was cordoned" in run_cli(*asking, "--since", time).stdout
    assert "No change is recorded" in run_cli(*asking, "--until", "1h").stdout
    assert "2 earlier changes" in run_cli(*asking, "--limit", "1").stdout


def test_a_snapshots_pods_and_an_upstream_are_named(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "cluster.json", node())
    first = serve("--snapshot", snapshot, "--insecure-explain")
    second = serve("--upstream", first.address, "--insecure-explain")
    write_snapshot(snapshot, node(), pod("job", {"cpu": "3"}))
    with Client(first.address) as near, Client(second.address) as far:
        assert wait_for(lambda: of_cpu(near.history("rome"))) == [
            ("8", "5", "pod default/job was bound to node a")
        ]
        assert wait_for(lambda: of_cpu(far.history("rome"))) == [
            ("8", "5", f"upstream {first.address} changed its offer")
        ]


@pytest.mark.parametrize("command", ["history", "status", "explain"])
def test_an_anonymous_caller_is_refused_beside_an_operators_port(serve, tmp_path, command):
    server = serve("--snapshot", write_snapshot(tmp_path / "cluster.json", node()), "--operator-port", 0)
    assert "PERMISSION_DENIED" in one_message(run_cli(command, "--server", server.address))
