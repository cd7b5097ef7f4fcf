"""Liqo 0.10's contract, byte for byte and through Go's gRPC stack."""

import json
import subprocess

import pytest

from lab.objects import node, pod
from resourcereader import Offer, Pool, Quantity
from resourcereader.wire.offers import offer_to_wire
from tests.support.helpers import Peer, write_snapshot

ROME = b"\x0a\x04rome"


@pytest.fixture
def server(serve, tmp_path):
    return serve("--snapshot", write_snapshot(tmp_path / "c.json", node(), pod("p", {"cpu": "1500m"})))


def test_the_bytes_of_all_three_methods(server):
    peer = Peer(server.address)
    reply = peer.call("ReadResources", ROME)
    entries = [
        b"\x0a\x0e\x0a\x03cpu\x12\x07\x0a\x056500m",
        b"\x0a\x10\x0a\x06memory\x12\x06\x0a\x0432Gi",
        b"\x0a\x0d\x0a\x04pods\x12\x05\x0a\x03109",
    ]
    # The order of a map's entries is no part of the contract.
    assert reply == b"\x0a\x31" + b"".join(sorted(entries, key=reply.index))
    assert peer.call("RemoveCluster", ROME) == b""
    assert next(peer.channel.unary_stream("/resource_reader/Subscribe")(b"")) == b""


def test_the_bytes_of_a_named_pool_and_an_explicit_zero():
    offer = Offer((Pool(name="n", prefix="p", resources={"gpu": Quantity(0)}),))
    assert (
        offer_to_wire(offer).SerializeToString()
        == b"\x0a\x12\x0a\x0a\x0a\x03gpu\x12\x03\x0a\x010\x12\x01n\x1a\x01p"
    )


def test_grpcurl_finds_and_calls_everything_by_reflection(server, programs):
    def grpcurl(*words, data="{}"):
        command = [
            programs("grpcurl"),
            "-plaintext",
            "-emit-defaults",
            "-max-time",
            "2",
            "-d",
            data,
            server.address,
            *words,
        ]
        return subprocess.run(command, capture_output=True, text=True).stdout

    assert {"resource_reader", "grpc.health.v1.Health"} <= set(grpcurl("list").split())
    (pool,) = json.loads(grpcurl("resource_reader/ReadResources", data='{"clusterID": "rome"}'))[
        "resource_lists"
    ]
    assert pool["resources"]["cpu"] == {"string": "6500m"}
    assert json.loads(grpcurl("resource_reader/RemoveCluster", data='{"clusterID": "rome"}')) == {}
    assert json.loads(grpcurl("resource_reader/Subscribe")) == {"clusterID": ""}
    assert json.loads(grpcurl("grpc.health.v1.Health/Check", data='{"service": "resource_reader"}')) == {
        "status": "SERVING"
    }
