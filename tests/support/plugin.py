"""Somebody else's resource plugin: Liqo's three methods at most, no greeting, and faults on demand."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc

from resourcereader import Offer
from resourcereader.wire.offers import offer_to_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity


class Plugin:
    def __init__(self, *pools, port=0, methods=("ReadResources", "RemoveCluster", "Subscribe")):
        self.reply = offer_to_wire(Offer(pools)).SerializeToString()
        self.refusal = None
        self.slow_replies = []
        """Events. A read takes one, makes its reply at once, and sends it when that is set."""
        self.reads, self.removed, self.streams = [], [], []
        self.awake = threading.Event()
        self.awake.set()
        handlers = {
            "ReadResources": grpc.unary_unary_rpc_method_handler(self._read, ClusterIdentity.FromString),
            "RemoveCluster": grpc.unary_unary_rpc_method_handler(self._remove, ClusterIdentity.FromString),
            "Subscribe": grpc.unary_stream_rpc_method_handler(self._subscribe),
        }
        service = grpc.method_handlers_generic_handler(
            "resource_reader", {name: handlers[name] for name in methods}
        )
        self._server = grpc.server(ThreadPoolExecutor(16), handlers=[service])
        self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"
        self._server.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.awake.set()
        self._server.stop(0).wait()

    def offer(self, *pools):
        self.reply = offer_to_wire(Offer(pools)).SerializeToString()

    def notify(self, cluster_id=""):
        for stream in self.streams:
            stream.put(ClusterIdentity(clusterID=cluster_id).SerializeToString())

    def _read(self, request, context):
        self.reads.append(request.clusterID)
        if self.slow_replies:
            reply, release = self.reply, self.slow_replies.pop()
            release.wait(20)
            return reply
        self.awake.wait()
        if self.refusal:
            context.abort(self.refusal, "scripted")
        return self.reply

    def _remove(self, request, context):
        self.removed.append(request.clusterID)
        return b""

    def _subscribe(self, request, context):
        stream = queue.Queue()
        context.add_callback(lambda: stream.put(None))
        self.streams.append(stream)
        return iter(stream.get, None)
