import asyncio
import threading
from contextlib import aclosing

import grpc
import pytest

from lab.objects import node
from lab.processes import free_port, wait_for
from resourcereader import InputError, Quantity, RefusedError, UnavailableError
from resourcereader_clients import AsyncClient, Client
from tests.support.helpers import Inbox, only_pool, pool, write_snapshot
from tests.support.plugin import Plugin


def test_reads_typed_quantities_and_removes():
    with Plugin(pool("a", cpu="1500m")) as plugin, Client(plugin.address) as client:
        (read,) = client.read("rome").pools
        client.remove_cluster("oslo")
    assert (read.name, read.resources) == ("a", {"cpu": Quantity.parse("1.5")})
    assert (plugin.reads, plugin.removed) == (["rome"], ["oslo"])


def test_tries_again_while_unavailable_but_not_after_a_refusal():
    with Plugin(pool(cpu="1")) as plugin, Client(plugin.address, timeout=20) as client:
        plugin.refusal = grpc.StatusCode.UNAVAILABLE
        threading.Thread(
            target=lambda: wait_for(lambda: plugin.reads[2:]) and setattr(plugin, "refusal", None)
        ).start()
        assert only_pool(client.read()) == {"cpu": "1"}

        plugin.refusal, plugin.reads = grpc.StatusCode.PERMISSION_DENIED, []
        with pytest.raises(RefusedError) as caught:
            client.read()
        assert (caught.value.code, len(plugin.reads)) == ("PERMISSION_DENIED", 1)


async def test_the_deadline_ends_a_call_to_a_hung_or_absent_server():
    with Plugin() as plugin:
        plugin.awake.clear()
        for address, cause in ((plugin.address, "in time"), (f"127.0.0.1:{free_port()}", "refused")):
            with Client(address, timeout=0.5) as client, pytest.raises(UnavailableError, match=cause):
                client.read()
            async with AsyncClient(address, timeout=0.5) as client:
                with pytest.raises(UnavailableError, match=cause):
                    await client.read()


def test_bad_arguments_are_refused_before_any_call():
    with pytest.raises(InputError, match="HOST:PORT"):
        Client("http://somewhere")
    with Client(f"127.0.0.1:{free_port()}") as client, pytest.raises(InputError, match="limit is 253"):
        client.read("x" * 300)


def test_blocking_streams_survive_a_restart_and_end_on_close(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node())
    server = serve("--snapshot", snapshot)
    with Client(server.address) as client:
        ids, offers = Inbox(client.subscribe()), Inbox(client.watch("rome"))
        assert (ids.next(), only_pool(offers.next())["cpu"]) == ("", "8")
        server.kill()
        write_snapshot(snapshot, node(), node("b"))
        serve("--snapshot", snapshot, port=server.port)
        assert (ids.next(), only_pool(offers.next())["cpu"]) == ("", "16")
    for inbox in (ids, offers):
        inbox.thread.join(20)
        assert not inbox.thread.is_alive()


async def test_asyncio_streams_survive_a_restart_and_end_on_close(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node())
    server = serve("--snapshot", snapshot)
    async with AsyncClient(server.address) as client:
        offers = client.watch("rome")
        assert only_pool(await anext(offers))["cpu"] == "8"
        server.kill()
        write_snapshot(snapshot, node(), node("b"))
        serve("--snapshot", snapshot, port=server.port)
        assert only_pool(await anext(offers))["cpu"] == "16"
        waiting = asyncio.ensure_future(anext(offers, "ended"))
        await asyncio.sleep(0.1)
    assert await waiting == "ended"


async def test_leaving_a_stream_closes_it_on_the_server(serve, tmp_path):
    server = serve("--snapshot", write_snapshot(tmp_path / "c.json", node()))
    with Client(server.address) as blocking:
        async with AsyncClient(server.address) as client:
            async with aclosing(client.subscribe()) as ids:
                stream = blocking.subscribe()
                assert (next(stream), await anext(ids), server.metric("streams")) == ("", "", 2)
                stream.close()
            wait_for(lambda: server.metric("streams") == 0)


def test_watch_works_against_a_plugin_with_only_liqos_methods():
    with Plugin(pool(cpu="1")) as plugin, Client(plugin.address) as client:
        offers = Inbox(client.watch("rome"))
        assert only_pool(offers.next()) == {"cpu": "1"}
        plugin.notify("rome")
        wait_for(lambda: len(plugin.reads) == 2)
        plugin.notify("oslo")
        assert offers.all_within(0.2) == []
        plugin.offer(pool(cpu="2"))
        plugin.notify()
        assert (only_pool(offers.next()), len(plugin.reads)) == ({"cpu": "2"}, 3)
