import asyncio
import socket
import threading

import grpc
import pytest

from lab.objects import node, pod
from lab.processes import wait_for
from resourcereader import RefusedError, UnavailableError
from resourcereader.concurrency.tasks import running
from resourcereader_clients import ExternalMonitor
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND
from tests.support.helpers import Inbox, Peer, by_pool, eventually, only_pool, pool, write_snapshot
from tests.support.plugin import Plugin


def test_servers_chain_and_changes_travel_down(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node(), pod("p", {"cpu": "4"}, origin="rome"))
    first = serve("--snapshot", snapshot, "--share", 50)
    peer = Peer(serve("--upstream", first.address, "--share", 50).address)
    assert (peer.cpu("rome"), peer.cpu("oslo")) == ("4", "1")
    inbox = Inbox(peer.subscribe())
    inbox.next()
    write_snapshot(snapshot, node())
    assert (inbox.next(), peer.cpu("oslo")) == ("", "2")
    known = first.metric("peers")
    peer.remove("oslo")
    assert first.metric("peers") == known - 1


def test_a_pool_that_a_plugin_drops_without_a_word_is_sent_as_zero(serve):
    with Plugin(pool("a", cpu="1"), pool("b", cpu="2")) as plugin:
        peer = Peer(serve("--upstream", plugin.address).address)
        peer.read()
        plugin.offer(pool("a", cpu="3"))
        assert by_pool(peer.read()) == {"a": {"cpu": "3"}, "b": {"cpu": "0"}}


def test_a_plugin_without_subscribe_is_polled(serve):
    with Plugin(pool(cpu="1"), methods=["ReadResources"]) as plugin:
        server = serve("--upstream", plugin.address)
        inbox = Inbox(Peer(server.address).subscribe())
        inbox.next()
        plugin.offer(pool(cpu="2"))
        assert inbox.next() == ""
        assert server.output.count("polling it") == 1


def test_the_last_answer_is_served_until_it_is_stale(serve):
    with Plugin(pool(cpu="1")) as plugin:
        peer = Peer(serve("--upstream", plugin.address, "--max-staleness", 2).address)
        assert peer.cpu() == "1"
    assert (peer.cpu(), peer.cpu("never-asked")) == ("1", "UNAVAILABLE")
    wait_for(lambda: peer.cpu() == "UNAVAILABLE")
    inbox = Inbox(peer.subscribe())
    inbox.next()
    with Plugin(pool(cpu="5"), port=plugin.port):
        inbox.next()
        assert peer.cpu() == "5"


async def test_notifies_after_each_reconnect_though_the_plugin_never_greets():
    heard = []
    with Plugin() as plugin:
        port = plugin.port
    async with ExternalMonitor(plugin.address) as monitor, running(monitor.run()):
        monitor.register(heard.append)
        for _ in range(2):
            with Plugin(port=port) as plugin:
                await eventually(lambda plugin=plugin: plugin.streams)
                heard.clear()
                await eventually(lambda: "" in heard)
                await asyncio.sleep(0.6)
                plugin.notify("rome")
                await eventually(lambda: heard[-1] == "rome")


async def test_a_hung_upstream_costs_one_deadline_and_is_then_left_alone():
    with Plugin(pool(cpu="1")) as plugin:
        async with ExternalMonitor(plugin.address, timeout=2) as monitor:
            await monitor.read("rome")
            plugin.awake.clear()
            assert [only_pool(await monitor.read("rome")) for _ in range(3)] == [{"cpu": "1"}] * 3
            assert len(plugin.reads) == 2


async def test_connecting_has_its_own_time_out():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        async with ExternalMonitor(address, timeout=60, connect_timeout=0.2) as monitor, asyncio.timeout(15):
            with pytest.raises(UnavailableError, match="is unavailable"):
                await monitor.read("rome")


async def test_a_refusal_is_passed_on_and_never_covered_by_an_old_answer():
    with Plugin(pool(cpu="1")) as plugin:
        async with ExternalMonitor(plugin.address) as monitor:
            await monitor.read("rome")
            plugin.refusal = grpc.StatusCode.PERMISSION_DENIED
            with pytest.raises(RefusedError):
                await monitor.read("rome")
            plugin.refusal = grpc.StatusCode.UNAVAILABLE
            with pytest.raises(UnavailableError):
                await monitor.read("rome")


async def test_a_reply_that_cannot_be_read_is_unknown_and_not_zero():
    with Plugin(pool(cpu="7")) as plugin:
        plugin.reply = plugin.reply.replace(b"7", b"x")
        async with ExternalMonitor(plugin.address) as monitor:
            with pytest.raises(UnavailableError, match="'x' is not a quantity"):
                await monitor.read("rome")


async def test_an_upstream_that_fails_for_one_peer_goes_stale_for_that_peer():
    with Plugin(pool(cpu="1")) as plugin:
        async with ExternalMonitor(plugin.address, max_staleness=1.5) as monitor:
            await monitor.read("rome")
            plugin.refusal = grpc.StatusCode.UNKNOWN
            await monitor.read("rome")
            plugin.refusal = None
            await asyncio.sleep(1.5)
            await monitor.read("oslo")
            plugin.refusal = grpc.StatusCode.UNKNOWN
            await monitor.read("oslo")
            with pytest.raises(UnavailableError):
                await monitor.read("rome")


def test_an_upstream_that_drains_is_missed_without_anyone_asking(serve, tmp_path):
    first = serve("--snapshot", write_snapshot(tmp_path / "c.json", node()))
    second = serve("--upstream", first.address, "--max-staleness", 1)
    first.child.terminate()
    wait_for(lambda: second.metric("ready") == 0)
    assert Peer(second.address).cpu("") == "UNAVAILABLE"


@pytest.mark.parametrize("earlier_reads", [0, 1])
async def test_a_notification_that_overtakes_a_read_is_not_lost(earlier_reads):
    heard, release = [], threading.Event()
    with Plugin(pool(cpu="1")) as plugin:
        async with ExternalMonitor(plugin.address) as monitor, running(monitor.run()):
            monitor.register(heard.append)
            await eventually(lambda: heard)
            for _ in range(earlier_reads):
                await monitor.read("rome")
            plugin.slow_replies.append(release)
            overtaken = asyncio.create_task(monitor.read("rome"))
            await eventually(lambda: not plugin.slow_replies)
            await asyncio.sleep(0.05)
            plugin.offer(pool(cpu="2"))
            plugin.notify("rome")
            await eventually(lambda: "rome" in heard)
            release.set()
            await overtaken
            # As the server reads when it looks for changes to announce.
            IN_BACKGROUND.set(True)
            assert only_pool(await monitor.read("rome")) == {"cpu": "2"}
