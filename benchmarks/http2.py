"""gRPC calls as bare HTTP/2 frames.

A Python gRPC client costs as much as the server does, and on two cores would hide what is being measured.
"""

import struct
from collections.abc import Iterator

DATA, HEADERS, RESET, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM = _ACK = 1
_END_HEADERS = 4
_WIDE_WINDOW = 2**31 - 2**17
_INITIAL_WINDOW_SETTING = 4


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3) + struct.pack(">BBI", kind, flags, stream) + payload


OPENING = (
    b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
    + frame(SETTINGS, 0, 0, struct.pack(">HI", _INITIAL_WINDOW_SETTING, _WIDE_WINDOW))
    + frame(WINDOW_UPDATE, 0, 0, _WIDE_WINDOW.to_bytes(4))
)


def header_block(method: str, **more: str) -> bytes:
    fields = {
        ":method": "POST",
        ":scheme": "http",
        ":path": f"/resource_reader/{method}",
        ":authority": "localhost",
    }
    fields |= {"content-type": "application/grpc", "te": "trailers", **more}
    return b"".join(b"\0" + _literal(name) + _literal(value) for name, value in fields.items())


def call(stream: int, headers: bytes) -> bytes:
    return frame(HEADERS, _END_HEADERS, stream, headers)


def message(stream: int, body: bytes, *, last: bool) -> bytes:
    return frame(DATA, END_STREAM if last else 0, stream, struct.pack(">BI", 0, len(body)) + body)


def acknowledgement(kind: int, flags: int, payload: bytes) -> bytes:
    """Empty if the frame needs none."""
    needed = kind in (SETTINGS, PING) and not flags & _ACK
    return frame(kind, _ACK, 0, payload if kind == PING else b"") if needed else b""


def take_frames(buffer: bytearray) -> Iterator[tuple[int, int, int, bytes]]:
    while len(buffer) >= 9 and len(buffer) >= (end := 9 + int.from_bytes(buffer[:3])):
        kind, flags, stream = struct.unpack_from(">BBI", buffer, 3)
        yield kind, flags, stream, bytes(buffer[9:end])
        del buffer[:end]


def _literal(text: str) -> bytes:
    """HPACK writes a length in seven bits, and what is over in groups of seven."""
    if len(text) < 127:
        return bytes([len(text)]) + text.encode()
    high, low = divmod(len(text) - 127, 128)
    return bytes([127, low | 128, high]) + text.encode()
