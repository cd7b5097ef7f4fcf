"""Pauses, queues, pages and slow callers. `benchmarks/load.py` times these at full size."""

import asyncio
import signal
import threading
import time

import pytest
from aiohttp import web

from lab.objects import node
from lab.processes import wait_for
from lab.proxy import Proxy
from resourcereader import RefusedError
from resourcereader.concurrency import awake_clock, side_work
from resourcereader.net.address import Address
from resourcereader.runtime import http
from resourcereader_clients import Client
from resourcereader_clients.rpc import calls
from tests.support.helpers import Peer, write_policy, write_snapshot


def pause(server, seconds, meanwhile=lambda: None):
    server.child.send_signal(signal.SIGSTOP)
    meanwhile()
    time.sleep(seconds)
    server.child.send_signal(signal.SIGCONT)


def test_the_servers_own_pause_is_no_outage_but_a_real_one_during_it_is(cluster, serve, tmp_path):
    cluster.api.create(node())
    with Proxy(cluster.api.port) as proxy:
        server = serve(
            "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=proxy.port), "--max-staleness", 2
        )
        pause(server, 4)
        for _ in range(40):
            assert Peer(server.address).cpu() == "8"
            time.sleep(0.05)
        proxy.refusing = True
        pause(server, 4, proxy.cut)
        wait_for(lambda: "more than 2 s old" in server.get("/readyz").text)


async def test_the_awake_clock_stands_still_while_the_process_does():
    clock = awake_clock.AwakeClock()
    task = asyncio.create_task(clock.run())
    await asyncio.sleep(0)
    before = clock()
    time.sleep(1.5)
    assert clock() - before < 1 < clock.paused_seconds
    task.cancel()


async def test_heavy_calls_leave_the_loop_free_and_are_refused_once_too_many_wait(monkeypatch):
    monkeypatch.setattr(side_work, "PATIENCE_SECONDS", 0.05)
    side, may_end = side_work.SideWork(), threading.Event()

    async def call():
        async with side.seat():
            return await side.run(may_end.wait)

    seated = [asyncio.create_task(call()) for _ in range(4)]
    await asyncio.sleep(0)
    with pytest.raises(RefusedError, match="busy"):
        await call()
    may_end.set()
    assert await asyncio.gather(*seated, call()) == [True] * 5


def test_the_nodes_of_an_explanation_come_in_pages(serve, tmp_path, monkeypatch):
    nodes = [node(f"n{number}", labels={"zone": "xy"[number % 2]}) for number in range(7)]
    policy = write_policy(
        tmp_path / "p.json",
        pools=[{"name": "x", "nodeSelector": {"matchLabels": {"zone": "x"}}}, {"name": "rest"}],
    )
    server = serve(
        "--snapshot", write_snapshot(tmp_path / "c.json", *nodes), "--policy", policy, "--insecure-explain"
    )
    with Client(server.address) as client:
        whole = client.explain(nodes=True)
        monkeypatch.setattr(calls, "NODES_A_PAGE", 3)
        assert client.explain(nodes=True) == whole
    assert [len(pool.nodes) for pool in whole.pools] == [4, 3]
    assert server.metric('calls_total{method="Explain",status="OK"}') == 1 + 3


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HTTP/1.1\r\nHost: a\r\nX-Slow: a", b"GET / HTTP/1.1\r\nHost: a\r\n\r\n"]
)
async def test_a_caller_that_goes_quiet_is_hung_up_on(monkeypatch, sent):
    monkeypatch.setattr(http, "_SWEEP_SECONDS", 0.05)
    async with http.serving_http(
        web.Application(), Address("127.0.0.1", 0), flag="", patience=0.3
    ) as address:
        reader, writer = await asyncio.open_connection(address.host, address.port)
        writer.write(sent)
        answer = await asyncio.wait_for(reader.read(), 20)
        writer.close()
    assert (b"404" in answer) == sent.endswith(b"\r\n\r\n")
