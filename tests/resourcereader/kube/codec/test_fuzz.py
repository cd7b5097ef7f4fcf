"""Framing fails only as a lost connection, and no object ends a list or a watch."""

import asyncio
import json
from contextlib import asynccontextmanager
from types import SimpleNamespace

import pytest
from hypothesis import strategies as st

from resourcereader.apis.liqo.objects import SLICES, TENANTS
from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.kube.cache.collection import Collection
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.codec import json_stream, protobuf_stream
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.failures import ConnectionLostError, StatusError
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader.kube.objects.nodes_and_pods import NODES, PODS
from resourcereader.runtime.leadership import Leadership
from resourcereader.wire import kubernetes_pb2 as pb
from resourcereader_agent.model.objects import agent_node, agent_pod
from resourcereader_server.slices.status import STORAGE_CLASSES
from resourcereader_server.slo.nodes import SLO_NODES
from tests.resourcereader.kube.codec.test_framing import feed_in_pieces
from tests.support.mutations import damaged_bytes, damaged_json, fuzz, nested, reshaped_json
from tests.support.samples import NODE, POD, SLICE, SLO_SPEC, stored


async def lease_kind():
    return Leadership(None, namespace="default", name="a").informer.kind


KINDS = {
    "node": (NODES, NODE),
    "pod": (PODS, POD),
    "agent's node": (Kind(path="/nodes", from_json=agent_node), NODE),
    "agent's pod": (Kind(path="/pods", from_json=agent_pod), POD),
    "controller's node": (SLO_NODES, NODE),
    "node slo": (NODE_SLOS, stored({"spec": SLO_SPEC})),
    "slice": (SLICES, SLICE),
    "tenant": (TENANTS, stored({"spec": {"clusterID": "rome", "tenantCondition": "Active"}})),
    "storage class": (STORAGE_CLASSES, stored({})),
    "config map": (config_map_kind("default", "a"), stored({"data": {"key": "text"}})),
    "lease": (asyncio.run(lease_kind()), stored({"spec": {"holderIdentity": "x", "leaseTransitions": 1}})),
}
ENCODED = {
    name: fill(message, KINDS[name][1]).SerializeToString()
    for name, message in (("node", pb.Node()), ("pod", pb.Pod()))
}


def field(number, content):
    size, length = len(content), bytearray()
    while size >= 0x80:
        length.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + content


def protobuf_list(*items):
    body = field(1, field(2, b"7")) + b"".join(field(2, item) for item in items)
    return protobuf_stream.MAGIC + field(2, body)


def protobuf_event(kind, item):
    event = field(1, kind) + field(2, field(1, protobuf_stream.MAGIC + field(2, item)))
    return len(event).to_bytes(4) + event


def json_list(*items):
    return b'{"metadata": {"resourceVersion": "7"}, "items": [%s]}' % b",".join(items)


def json_event(kind, item):
    return b'{"type": "%s", "object": %s}\n' % (kind, item)


class Replay:
    """An API client with one reply."""

    def __init__(self, stream, body):
        self._stream, self._body = stream, body

    @asynccontextmanager
    async def open(self, *_, **__):
        yield SimpleNamespace(content_type=self._stream.CONTENT_TYPE, content=self)

    async def iter_any(self):
        yield self._body


def listed(kind, stream, body):
    items = []
    asyncio.run(Collection(Replay(stream, body), kind).list(None, items.append))
    return items


STATUS = {"code": 410, "message": "gone", "details": {"retryAfterSeconds": 1}}
LISTS = {
    protobuf_stream: damaged_bytes(protobuf_list(ENCODED["node"], ENCODED["node"])),
    json_stream: damaged_json({"metadata": {"resourceVersion": "7", "continue": "x"}, "items": [stored({})]}),
}
WATCHES = {
    protobuf_stream: damaged_bytes(
        protobuf_event(b"ADDED", ENCODED["node"])
        + protobuf_event(b"ERROR", pb.Status(code=410, message="gone").SerializeToString())
    ),
    json_stream: st.one_of(
        damaged_json({"type": "ADDED", "object": stored({})}),
        damaged_json({"type": "ERROR", "object": STATUS}),
    ).map(lambda line: line + b"\n"),
}
both_encodings = pytest.mark.parametrize("stream", LISTS, ids=["protobuf", "json"])


def split_list(stream, body, size):
    splitter = stream.ListSplitter()
    return feed_in_pieces(splitter, body, size), splitter.finish()


def split_watch(stream, body, size):
    return feed_in_pieces(stream.WatchSplitter(), body, size)


@both_encodings
@pytest.mark.parametrize(
    ("split", "bodies"), [(split_list, LISTS), (split_watch, WATCHES)], ids=["list", "watch"]
)
@fuzz(data=st.data(), size=st.integers(1, 700))
def test_a_damaged_reply_has_one_outcome_however_the_network_cuts_it(stream, split, bodies, data, size):
    body = data.draw(bodies[stream])

    def outcome(size):
        try:
            return split(stream, body, size)
        except (ConnectionLostError, StatusError) as error:
            return type(error)

    assert outcome(size) == outcome(len(body) + 1)


@pytest.mark.parametrize("name", KINDS)
@fuzz(data=st.data())
def test_an_odd_object_does_not_hide_the_next(name, data):
    kind, sample = KINDS[name]
    # Go's encoder never writes half a surrogate pair.
    odd, good = data.draw(reshaped_json(sample)).replace(b"\\ud800", b"\\ufffd"), json.dumps(sample).encode()
    assert listed(kind, json_stream, json_list(odd, good))[-1] == kind.from_json(good)


@pytest.mark.parametrize("name", ENCODED)
@fuzz(data=st.data())
def test_an_odd_protobuf_object_does_not_hide_the_next(name, data):
    kind, good = KINDS[name][0], ENCODED[name]
    body = protobuf_list(data.draw(damaged_bytes(good)), good)
    assert listed(kind, protobuf_stream, body)[-1] == kind.from_protobuf(good)


@pytest.mark.parametrize("spec", [None, "text", [1]])
def test_an_object_of_another_shape_is_passed_over(spec):
    assert listed(TENANTS, json_stream, json_list(json.dumps(stored({"spec": spec})).encode())) == []


def test_an_object_is_read_however_deep_its_unused_parts_are():
    plain = json.dumps(stored(SLICE, annotations={"note": '\\"[{' * 200})).encode()
    wanted = SLICES.from_json(plain)
    for levels in (*range(900, 1000), 9990):
        deep = b'{"unused": %s, %s' % (nested(levels).encode(), plain[1:])
        assert listed(SLICES, json_stream, json_list(deep)) == [wanted]
        (event,) = json_stream.WatchSplitter().feed(json_event(b"ADDED", deep))
        assert (event.key, event.version) == (wanted.key, wanted.version)
