"""Calls ReadResources as fast as a server answers.

It writes HTTP/2 frames by hand. A Python gRPC client costs as much as the server does, and so would hide
the difference between two servers.
"""

import socket
import struct
import time
from collections.abc import Iterator, Sequence
from itertools import cycle

from resourcereader.wire.resource_reader_pb2 import ClusterIdentity

IN_FLIGHT = 32
_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_DATA, _HEADERS, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 4, 6, 8
_END_STREAM = _ACK = 1
_END_HEADERS = 4
_HEADER_FIELDS = {
    ":method": "POST",
    ":scheme": "http",
    ":path": "/resource_reader/ReadResources",
    ":authority": "localhost",
    "content-type": "application/grpc",
    "te": "trailers",
}
_HEADER_BLOCK = b"".join(
    bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
    for name, value in _HEADER_FIELDS.items()
)


def reads_per_second(port: int, cluster_ids: Sequence[str], seconds: float) -> float:
    bodies = cycle(_message(cluster_id) for cluster_id in cluster_ids)
    stream_ids = iter(range(1, 2**31, 2))

    def request() -> bytes:
        stream = next(stream_ids)
        return _frame(_HEADERS, _END_HEADERS, stream, _HEADER_BLOCK) + _frame(
            _DATA, _END_STREAM, stream, next(bodies)
        )

    with socket.create_connection(("127.0.0.1", port), timeout=10) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        opening = (
            _PREFACE
            + _frame(_SETTINGS, 0, 0, b"")
            + _frame(_WINDOW_UPDATE, 0, 0, (2**31 - 2**17).to_bytes(4))
        )
        connection.sendall(opening + b"".join(request() for _ in range(IN_FLIGHT)))
        buffer, with_reply, answered = bytearray(), set(), 0
        started = time.perf_counter()
        while (elapsed := time.perf_counter() - started) < seconds:
            if not (received := connection.recv(1 << 20)):
                raise ConnectionError("the server hung up")
            buffer += received
            outgoing = []
            for kind, flags, stream, payload in _take_frames(buffer):
                if kind == _DATA:
                    with_reply.add(stream)
                elif kind == _HEADERS and flags & _END_STREAM:
                    # A call that failed has no reply, and raises here rather than count.
                    with_reply.remove(stream)
                    answered += 1
                    outgoing.append(request())
                elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                    outgoing.append(_frame(kind, _ACK, 0, payload if kind == _PING else b""))
            connection.sendall(b"".join(outgoing))
    return answered / elapsed


def _message(cluster_id: str) -> bytes:
    body = ClusterIdentity(clusterID=cluster_id).SerializeToString()
    return struct.pack(">BI", 0, len(body)) + body


def _frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


def _take_frames(buffer: bytearray) -> Iterator[tuple[int, int, int, bytes]]:
    while len(buffer) >= 9 and len(buffer) >= (end := 9 + int.from_bytes(buffer[:3])):
        kind, flags, stream = struct.unpack_from(">BBI", buffer, 3)
        yield kind, flags, stream, bytes(buffer[9:end])
        del buffer[:end]
