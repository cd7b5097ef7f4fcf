import asyncio
from collections import Counter

import grpc

from lab.cluster import NODES
from lab.lending import ACCOUNTS, agent_token
from lab.objects import node, pod
from lab.processes import free_port, wait_for
from resourcereader.concurrency.tasks import running
from resourcereader.model.reports import AGENT_LABEL, Report
from resourcereader.model.resources import BATCH_CPU
from resourcereader.net.address import Address
from resourcereader.wire.resource_reader_pb2 import NodeReport
from resourcereader_clients.rpc import publisher
from resourcereader_server.auth.token_review import REVIEWS_PER_SECOND, TokenReviewer
from resourcereader_server.offers.agent_reports import Publishing
from tests.support.agent import batch_cpu
from tests.support.helpers import Peer, eventually, monitor_of, on_paused_clock, record, write_snapshot

MARKED = {AGENT_LABEL: "true"}


def full_node(name="a", labels=MARKED, reserved="8"):
    return [node(name, {BATCH_CPU: "1000"}, labels=labels), pod(f"owner-{name}", {"cpu": reserved}, on=name)]


def report(millicores, made_at=0, **more):
    return Report(node="a", made_at=made_at, millicores=millicores, memory_bytes=0, **more)


async def lent(monitor):
    return batch_cpu(await monitor.read("rome"))


@on_paused_clock
async def test_status_counts_for_a_marked_node_only_in_the_grace_and_a_report_lapses():
    monitor = monitor_of(*full_node(), *full_node("unmarked", {}), node("off", ready="False", labels=MARKED))
    async with running(Publishing(monitor, None).run()):
        seen = []
        for seconds, figure in ((14, None), (2, None), (29, 3000), (2, None)):
            if figure:
                monitor.reports.accept(report(figure, 1), asyncio.get_running_loop().time())
            await asyncio.sleep(seconds)
            seen.append(await lent(monitor))
    assert seen == [2000, 1000, 4000, 1000]
    assert +monitor.reports.census() == {"silent": 1}


async def test_an_old_report_never_overwrites_a_newer_one_or_revives_a_lapsed_one():
    monitor, seen = monitor_of(*full_node(reserved="7")), []
    for now, each in (
        (0, report(3000, 5)),
        (1, report(5000, 4)),
        (40, report(5000, 5)),
        (41, report(2000, 6)),
        (42, report(2000, 7, under_pressure=True)),
        (400, report(4000, 1)),
    ):
        monitor.reports.expire(now)
        monitor.reports.accept(each, now)
        seen.append(await lent(monitor))
    # One core is free, so the batch rule takes 1000 off each figure.
    assert seen == [2000, 2000, 0, 1000, 0, 3000]


async def test_reports_do_not_count_for_an_unmarked_node_or_outlive_their_node():
    items = full_node(labels={})
    monitor, unmarked, marked = monitor_of(*items), record(items[0]), record(full_node()[0])
    list(monitor.reports.end_grace())
    monitor.reports.accept(report(3000), 0)
    seen = [await lent(monitor)]
    for changes in ([(unmarked, marked)], [(marked, None), (None, marked)]):
        monitor.apply_nodes(changes)
        seen.append(await lent(monitor))
    assert seen == [1000, 3000, 0]


def publish(server, token=None, **fields):
    call = Peer(server.address).channel.stream_unary("/resource_reader/Publish", NodeReport.SerializeToString)
    try:
        call(
            iter([NodeReport(**{"node": "a", "made_at": 1} | fields)]),
            metadata=[("authorization", f"Bearer {token}")] if token else [],
            timeout=20,
        )
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


def test_a_token_publishes_for_its_own_node_alone(cluster, serve, tmp_path):
    cluster.api.create(*full_node("a"), *full_node("b"))
    tokens = {
        "another node's": agent_token(cluster, tmp_path, "b").read_text(),
        "another account's": agent_token(cluster, tmp_path, "a", account="a-peers-pod").read_text(),
        "unbound": cluster.api.call(
            "POST", f"{ACCOUNTS}/resourcereader-agent/token", {"spec": {"audiences": ["resourcereader"]}}
        )["status"]["token"],
        "another audience's": agent_token(cluster, tmp_path, "a", audience="lab").read_text(),
        "an administrator's": cluster.token,
        "none": None,
    }
    own = agent_token(cluster, tmp_path, "a").read_text()
    server = serve("--kubeconfig", cluster.kubeconfig)
    verdicts = [publish(server, token, batch_cpu_millicores=7000) for token in tokens.values()]
    assert verdicts == ["PERMISSION_DENIED"] * 3 + ["UNAUTHENTICATED"] * 3
    assert server.metric('agents{state="lending"}') == 0
    assert publish(server, own, batch_cpu_millicores=7000) == "OK"
    assert batch_cpu(Peer(server.address).read()) >= 7000

    cluster.api.call("DELETE", f"{NODES}/a")
    cluster.api.create(node("a", labels=MARKED))
    wait_for(lambda: server.metric('agents{state="silent"}') == 2)
    assert publish(server, own) == "PERMISSION_DENIED"


def test_impossible_figures_and_unknown_nodes_are_refused(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", *full_node())
    server = serve("--snapshot", snapshot, "--insecure-publish")
    for fields in (
        {"batch_cpu_millicores": 8001},
        {"batch_cpu_millicores": -1},
        {"batch_memory_bytes": 33 << 30},
    ):
        assert publish(server, **fields) == "INVALID_ARGUMENT"
    assert (publish(server, node="z"), publish(server)) == ("NOT_FOUND", "OK")
    assert publish(serve("--snapshot", snapshot), "token") == "FAILED_PRECONDITION"


async def test_every_replica_is_kept_told_and_a_restarted_one_is_filled_again(serve, tmp_path, monkeypatch):
    flags = ("--snapshot", write_snapshot(tmp_path / "c.json", *full_node()), "--insecure-publish")
    port = free_port()
    # Two loopback addresses under one name stand for a headless Service.
    servers = [serve(*flags, "--listen", f"127.0.0.{number}:{port}") for number in (1, 2)]
    peers = [Peer(f"127.0.0.{number}:{port}") for number in (1, 2)]
    monkeypatch.setattr(
        publisher.socket,
        "getaddrinfo",
        lambda *_, **__: [(0, 0, 0, "", (f"127.0.0.{number}", port)) for number in (1, 2)],
    )
    sender = publisher.Publisher([Address("headless", port)], token_file=None, tls=None)

    def figures():
        return [batch_cpu(peer.read()) for peer in peers]

    async with running(sender.run()):
        sender.publish(report(3000))
        await eventually(lambda: figures() == [3000, 3000])
        monkeypatch.undo()
        monkeypatch.setattr(publisher, "_resolve", lambda _, before: asyncio.sleep(0, before))
        sender.publish(report(2900))
        await asyncio.sleep(0.5)
        assert figures() == [3000, 3000]

        servers[0].child.terminate()
        await eventually(lambda: servers[0].child.poll() == 0, seconds=4)
        sender.publish(report(2000))
        await eventually(lambda: batch_cpu(peers[1].read()) == 2000)
        serve(*flags, "--listen", f"127.0.0.1:{port}")
        await eventually(lambda: figures() == [2000, 2000])
        await sender.withdraw()
    assert figures() == [0, 0]


async def test_a_heartbeat_carries_what_the_dead_band_held_back(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(publisher, "HEARTBEAT_SECONDS", 0.5)
    server = serve("--snapshot", write_snapshot(tmp_path / "c.json", *full_node()), "--insecure-publish")
    sender, peer = (
        publisher.Publisher([Address.parse(server.address)], token_file=None, tls=None),
        Peer(server.address),
    )
    async with running(sender.run()):
        for figure in (3000, 2900):
            sender.publish(report(figure))
            await eventually(lambda figure=figure: batch_cpu(peer.read()) == figure)


@on_paused_clock
async def test_a_crowd_of_agents_reaches_the_api_server_at_a_steady_pace():
    times, clock = [], asyncio.get_running_loop().time

    class Refusing:
        async def call(self, *_, **__):
            times.append(clock())
            return {}

    reviewer = TokenReviewer(Refusing(), [])
    outcomes = await asyncio.gather(*(reviewer.node_of("token") for _ in range(900)), return_exceptions=True)
    assert {each.code for each in outcomes} == {"UNAUTHENTICATED"}
    assert max(Counter(map(int, times)).values()) <= REVIEWS_PER_SECOND + 8
    assert reviewer.waiting == 0
