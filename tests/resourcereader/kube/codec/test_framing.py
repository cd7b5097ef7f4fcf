"""The splitters, on bytes from a real API server that arrive in arbitrary pieces."""

import pytest
import requests
from hypothesis import given
from hypothesis import strategies as st

from lab.cluster import NODES
from lab.objects import node
from resourcereader.kube.codec import json_stream, protobuf_stream
from resourcereader.kube.failures import ConnectionLostError
from resourcereader.kube.objects.nodes_and_pods import NODES as NODE_KIND

STREAMS = {protobuf_stream: NODE_KIND.from_protobuf, json_stream: NODE_KIND.from_json}
both_encodings = pytest.mark.parametrize("stream", STREAMS, ids=["protobuf", "json"])


@pytest.fixture(scope="module")
def recorded(shared_cluster):
    def get(stream, query):
        headers = {"Accept": stream.CONTENT_TYPE, "Authorization": f"Bearer {shared_cluster.token}"}
        with requests.Session() as session:
            session.trust_env = False
            url = f"{shared_cluster.api.url}{NODES}?{query}"
            return session.get(url, headers=headers, verify=str(shared_cluster.folder / "ca.crt")).content

    shared_cluster.api.create(*map(node, "abc"))
    queries = {
        "list": "",
        "watch": "watch=1&timeoutSeconds=1&resourceVersion=0",
    }
    bodies = {(stream, name): get(stream, query) for stream in STREAMS for name, query in queries.items()}
    shared_cluster.api.clear()
    return bodies


def feed_in_pieces(splitter, body, size):
    return [item for start in range(0, len(body), size) for item in splitter.feed(body[start : start + size])]


@both_encodings
@given(size=st.integers(1, 700))
def test_pieces_of_any_size_give_the_same_objects(recorded, stream, size):
    splitter = stream.ListSplitter()
    items = feed_in_pieces(splitter, recorded[stream, "list"], size)
    rest, end = splitter.finish()
    assert [STREAMS[stream](raw).key for raw in items + rest] == ["a", "b", "c"]
    assert end.version.isdigit()
    events = feed_in_pieces(stream.WatchSplitter(), recorded[stream, "watch"], size)
    assert sorted((event.type, event.key) for event in events) == [("ADDED", name) for name in "abc"]


@both_encodings
def test_a_list_cut_anywhere_is_refused(recorded, stream):
    # The last bytes are a line break, or empty fields after the list itself.
    body = recorded[stream, "list"][:-4]
    for length in range(len(body)):
        splitter = stream.ListSplitter()
        splitter.feed(body[:length])
        with pytest.raises(ConnectionLostError):
            splitter.finish()


def test_an_absurd_length_is_refused_before_it_is_buffered():
    with pytest.raises(ConnectionLostError, match="larger than"):
        list(protobuf_stream.WatchSplitter().feed(b"\xff\xff\xff\xff"))
