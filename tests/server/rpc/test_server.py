import json
import signal
import socket
from contextlib import closing
from http.client import HTTPConnection

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from prometheus_client.parser import text_string_to_metric_families

from lab.cluster import PODS
from lab.objects import node, pod
from lab.processes import Process, free_port, wait_for
from lab.server import COMMAND
from tests.support.helpers import Inbox, Peer, one_message, only_pool, run_cli, status_of, write_snapshot


@pytest.fixture
def snapshot(tmp_path):
    return write_snapshot(tmp_path / "c.json", node(), pod("p", {"cpu": "2"}, origin="rome"))


def test_a_subscriber_hears_of_a_real_change_and_of_nothing_else(cluster, serve):
    cluster.api.create(node())
    server = serve("--kubeconfig", cluster.kubeconfig, "--share", "50")
    peer = Peer(server.address)
    wait_for(lambda: peer.cpu() == "4")
    inbox = Inbox(peer.subscribe())
    assert inbox.next() == ""
    cluster.api.create(pod("p", {"cpu": "2"}))
    assert (inbox.next(), peer.cpu()) == ("", "3")
    cluster.api.call("PATCH", f"{PODS}/p", {"metadata": {"labels": {"unused": "1"}}})
    cluster.api.create(pod("unbound", {"cpu": "1"}, on=None), node("b", unschedulable=True))
    assert inbox.all_within(1) == []


def test_remove_cluster_is_idempotent_and_leaves_the_accounts(serve, snapshot):
    server = serve("--snapshot", snapshot)
    peer = Peer(server.address)
    for cluster_id in ("rome", "rome", "", "stranger"):
        peer.remove(cluster_id)
    assert server.metric("peers") == 0
    assert (peer.cpu("rome"), peer.cpu("oslo")) == ("8", "6")
    write_snapshot(snapshot, node())
    wait_for(lambda: peer.cpu("oslo") == "8")
    assert peer.cpu("rome") == "8"


def test_a_resource_that_goes_with_its_node_is_sent_as_zero(serve, snapshot):
    write_snapshot(snapshot, node(), node("b", {"nvidia.com/gpu": "2"}))
    peer = Peer(serve("--snapshot", snapshot).address)
    assert only_pool(peer.read())["nvidia.com/gpu"] == "2"
    write_snapshot(snapshot, node())
    wait_for(lambda: peer.cpu() == "8")
    assert only_pool(peer.read())["nvidia.com/gpu"] == "0"


def test_a_broken_snapshot_leaves_the_last_good_one(serve, snapshot):
    server = serve("--snapshot", snapshot)
    snapshot.write_text('{"items": [')
    wait_for(lambda: server.metric('file_reload_failures_total{file="snapshot"}') == 1)
    assert Peer(server.address).cpu() == "8"
    assert "ends too early" in server.output


def test_requests_are_bounded(serve, snapshot):
    peer = Peer(serve("--snapshot", snapshot).address)
    assert (peer.cpu("x" * 253), peer.cpu("x" * 254)) == ("6", "INVALID_ARGUMENT")
    assert status_of(lambda: peer.remove("é" * 127)) == "INVALID_ARGUMENT"
    assert status_of(lambda: peer.call("ReadResources", b"\x0a\x01\xff")) == "INVALID_ARGUMENT"
    assert peer.cpu("x" * (2 << 20)) == "RESOURCE_EXHAUSTED"


def test_streams_are_bounded_and_a_closed_one_frees_its_place(serve, snapshot):
    server = serve("--snapshot", snapshot, "--max-streams", 2)
    peer = Peer(server.address)
    streams = [peer.subscribe(), peer.subscribe()]
    assert [next(stream) for stream in streams] == ["", ""]
    assert status_of(lambda: next(peer.subscribe())) == "RESOURCE_EXHAUSTED"
    streams[0].cancel()
    wait_for(lambda: server.metric("streams") == 1)
    assert next(peer.subscribe()) == ""


def test_memory_is_flat_after_many_cancelled_streams(serve, snapshot):
    server = serve("--snapshot", snapshot)
    peer = Peer(server.address)

    def churn(count):
        for _ in range(count):
            stream = peer.subscribe()
            next(stream)
            stream.cancel()
        wait_for(lambda: server.metric("streams") == 0)
        return server.memory_mib("VmRSS")

    warm = churn(1000)
    assert churn(4000) - warm < 3


@pytest.mark.parametrize("flag", ["--listen", "--http-listen"])
def test_a_port_in_use_gives_one_message(serve, snapshot, flag):
    first = serve("--snapshot", snapshot)
    message = one_message(
        run_cli("serve", "--snapshot", snapshot, "--listen", "127.0.0.1:0", flag, first.address)
    )
    assert f"{first.address} is already in use" in message
    assert flag in message


@pytest.mark.skipif(not socket.has_dualstack_ipv6(), reason="this machine has no IPv6")
def test_a_port_with_no_host_is_served_over_both_ip_families(snapshot):
    grpc_port, http_port = free_port(), free_port()
    flags = ("--listen", f":{grpc_port}", "--http-listen", f":{http_port}")
    with Process(
        [*COMMAND, "serve", "--snapshot", str(snapshot), *flags], snapshot.with_name("log")
    ) as server:
        wait_for(lambda: "serving gRPC" in server.output and "serving HTTP" in server.output)
        for host in ("127.0.0.1", "[::1]"):
            wait_for(lambda host=host: Peer(f"{host}:{grpc_port}").cpu() == "8")
            with closing(HTTPConnection(f"{host}:{http_port}")) as connection:
                connection.request("GET", "/healthz")
                assert connection.getresponse().status == 200


def test_no_other_grpc_server_can_share_our_port(serve, snapshot):
    first = serve("--snapshot", snapshot)
    with pytest.raises(RuntimeError):
        grpc.server(None).add_insecure_port(first.address)


def test_sigterm_tells_health_watchers_ends_streams_and_exits_0(serve, snapshot):
    server = serve("--snapshot", snapshot, "--log-format", "json")
    peer = Peer(server.address)
    stream = peer.subscribe()
    health = health_pb2_grpc.HealthStub(peer.channel).Watch(health_pb2.HealthCheckRequest())
    assert (next(stream), next(health).status) == ("", health_pb2.HealthCheckResponse.SERVING)
    server.child.send_signal(signal.SIGTERM)
    assert next(health).status == health_pb2.HealthCheckResponse.NOT_SERVING
    assert status_of(lambda: next(stream)) == "UNAVAILABLE"
    assert server.child.wait(20) == 0
    assert "draining" in [json.loads(line)["message"] for line in server.output.splitlines()]


def test_metrics_parse_and_carry_no_callers_text(serve, snapshot):
    write_snapshot(snapshot, node("a", {'odd"\nname': "1"}))
    server = serve("--snapshot", snapshot)
    Peer(server.address).read("secret-peer")
    text = server.get("/metrics").text
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    offers = {each.labels["resource"]: each.value for each in samples if each.name == "resourcereader_offer"}
    assert offers == {"cpu": 8, "memory": 32 << 30, "pods": 110, 'odd"\nname': 1}
    assert server.metric('calls_total{method="ReadResources",status="OK"}') == 1
    assert "secret-peer" not in text
