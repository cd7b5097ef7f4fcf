"""Fills a cluster faster than its API server could: copies of stored pods go straight into etcd."""

import base64
import uuid
from collections.abc import Iterator, Sequence
from itertools import islice

import requests

from lab.cluster import PODS, Cluster, Object

_KEYS = "/registry/pods/default/"
# Copies keep each field's length, so the stored protobuf stays valid.
_NAME, _NODE = "pod-xxxxxxx", "node-xxxx"
_PUTS_AT_ONCE = 128


def node_name(number: int) -> str:
    return f"node-{number:04}"


def copy_pods(cluster: Cluster, models: Sequence[Object], numbers: range, *, nodes: range) -> None:
    """Pods take the models and the nodes in turn. The API server is restarted, to load them in one list."""
    with requests.Session() as session:
        session.trust_env = False

        def etcd(call: str, request: Object) -> Object:
            reply = session.post(
                f"http://127.0.0.1:{cluster.etcd_port}/v3/kv/{call}", json=request, timeout=120
            )
            reply.raise_for_status()
            return dict(reply.json())

        stored = []
        for model in models:
            named = {
                "metadata": model["metadata"] | {"name": _NAME},
                "spec": model["spec"] | {"nodeName": _NODE},
            }
            cluster.api.create(model | named)
            uid = cluster.api.call("GET", f"{PODS}/{_NAME}")["metadata"]["uid"]
            value = etcd("range", {"key": _encoded(f"{_KEYS}{_NAME}".encode())})["kvs"][0]["value"]
            stored.append((base64.b64decode(value), uid))
            cluster.api.delete_pod(_NAME)
        cluster.api.kill()
        puts = _puts(stored, numbers, nodes)
        while some := list(islice(puts, _PUTS_AT_ONCE)):
            etcd("txn", {"success": some})
    cluster.api.start(seconds=600)


def _puts(stored: Sequence[tuple[bytes, str]], numbers: range, nodes: range) -> Iterator[Object]:
    for number in numbers:
        (value, uid), name = stored[number % len(stored)], f"pod-{number:07}"
        for old, new in (
            (_NAME, name),
            (_NODE, node_name(nodes[number % len(nodes)])),
            (uid, str(uuid.uuid4())),
        ):
            value = value.replace(old.encode(), new.encode())
        yield {"requestPut": {"key": _encoded(f"{_KEYS}{name}".encode()), "value": _encoded(value)}}


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
