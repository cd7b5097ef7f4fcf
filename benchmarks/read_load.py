"""Calls ReadResources as fast as a server answers, or at a steady pace."""

import socket
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import count, cycle

from benchmarks import http2
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity

IN_FLIGHT = 32
PACE_SECONDS = 0.005
_HEADERS = http2.header_block("ReadResources")


class _Caller:
    def __init__(self, port: int, cluster_ids: Sequence[str]) -> None:
        self._bodies = cycle(ClusterIdentity(clusterID=each).SerializeToString() for each in cluster_ids)
        self._streams = count(1, 2)
        self._buffer = bytearray()
        self._with_reply: set[int] = set()
        self._socket = socket.create_connection(("127.0.0.1", port), timeout=10)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.sendall(http2.OPENING)

    def close(self) -> None:
        self._socket.close()

    def ask(self, calls: int) -> None:
        streams = [next(self._streams) for _ in range(calls)]
        self._socket.sendall(
            b"".join(
                http2.call(each, _HEADERS) + http2.message(each, next(self._bodies), last=True)
                for each in streams
            )
        )

    def answers(self) -> int:
        """How many calls ended in what arrives next."""
        if not (received := self._socket.recv(1 << 20)):
            raise ConnectionError("the server hung up")
        self._buffer += received
        answered = 0
        for kind, flags, stream, payload in http2.take_frames(self._buffer):
            if kind == http2.DATA:
                self._with_reply.add(stream)
            elif kind == http2.HEADERS and flags & http2.END_STREAM:
                # A call that failed has no reply, and raises here rather than count.
                self._with_reply.remove(stream)
                answered += 1
            elif reply := http2.acknowledgement(kind, flags, payload):
                self._socket.sendall(reply)
        return answered


def reads_per_second(port: int, cluster_ids: Sequence[str], seconds: float) -> float:
    with closing(_Caller(port, cluster_ids)) as caller:
        caller.ask(IN_FLIGHT)
        answered, started = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            caller.ask(ended := caller.answers())
            answered += ended
    return answered / elapsed


def read_latencies(port: int, cluster_ids: Sequence[str], going_on: Callable[[], bool]) -> Iterator[float]:
    """Each is timed from when it was due, so that a stall counts for every call that it holds up."""
    with closing(_Caller(port, cluster_ids)) as caller:
        due = time.perf_counter()
        while going_on():
            time.sleep(max(0, due - time.perf_counter()))
            calls = 1 + int(max(0, time.perf_counter() - due) / PACE_SECONDS)
            caller.ask(calls)
            while calls:
                for _ in range(caller.answers()):
                    yield time.perf_counter() - due
                    due, calls = due + PACE_SECONDS, calls - 1
