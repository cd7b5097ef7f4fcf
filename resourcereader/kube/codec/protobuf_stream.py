"""Splits Kubernetes' protobuf lists and watches into objects as the bytes arrive."""

from collections.abc import Iterator
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from resourcereader.kube.codec.stream import ListEnd, Status, WatchEvent, check_size, garbled
from resourcereader.model.changes import object_key
from resourcereader.wire import kubernetes_pb2 as pb

M = TypeVar("M", bound=Message)

CONTENT_TYPE = "application/vnd.kubernetes.protobuf"
MAGIC = b"k8s\0"
_LENGTH_DELIMITED = 2
_ENVELOPE_BODY = 2
_LIST_METADATA = 1
_LIST_ITEM = 2
_MAX_VARINT_BYTES = 10


class ListSplitter:
    """A list is one message inside an envelope, and may be gigabytes long, so it is entered by hand."""

    def __init__(self) -> None:
        self._buffer = bytearray()
        self._started = False
        self._list_bytes_left: int | None = None
        self._version = ""

    def feed(self, chunk: bytes) -> list[bytes]:
        buffer = self._buffer
        buffer += chunk
        if not self._started and not self._read_magic():
            return []
        items, position = [], 0
        while header := _field_header(buffer, position):
            number, start, end = header
            if self._list_bytes_left is None and number == _ENVELOPE_BODY:
                self._list_bytes_left, position = end - start, start
                continue
            check_size(end - start)
            if end > len(buffer):
                break
            if self._list_bytes_left:
                self._list_bytes_left -= end - position
                if number == _LIST_ITEM:
                    items.append(bytes(buffer[start:end]))
                elif number == _LIST_METADATA:
                    self._version = _parse(pb.ListMeta, bytes(buffer[start:end])).resourceVersion
            position = end
        del buffer[:position]
        return items

    def finish(self) -> tuple[list[bytes], ListEnd]:
        if self._list_bytes_left != 0 or not self._version:
            raise garbled("the list was cut short")
        return [], ListEnd(self._version)

    def _read_magic(self) -> bool:
        if len(self._buffer) >= len(MAGIC):
            if not self._buffer.startswith(MAGIC):
                raise garbled("it is not Kubernetes' protobuf")
            del self._buffer[: len(MAGIC)]
            self._started = True
        return self._started


class WatchSplitter:
    """Each event follows its length, in four big-endian bytes."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> Iterator[WatchEvent]:
        buffer = self._buffer
        buffer += chunk
        while len(buffer) >= 4:
            size = int.from_bytes(buffer[:4])
            check_size(size)
            if len(buffer) < 4 + size:
                return
            event = _parse(pb.WatchEvent, bytes(buffer[4 : 4 + size]))
            del buffer[: 4 + size]
            if event.type == "ERROR":
                raise status_of(event.object.raw).as_error()
            raw = _unwrap(event.object.raw)
            meta = _parse(pb.AnyObject, raw).metadata
            yield WatchEvent(event.type, object_key(meta.namespace, meta.name), meta.resourceVersion, raw)


def key_of(raw: bytes) -> str:
    meta = _parse(pb.AnyObject, raw).metadata
    return object_key(meta.namespace, meta.name)


def status_of(body: bytes) -> Status:
    status = _parse(pb.Status, _unwrap(body))
    return Status(status.code, status.message, status.details.retryAfterSeconds)


def _unwrap(body: bytes) -> bytes:
    if not body.startswith(MAGIC):
        raise garbled("it is not Kubernetes' protobuf")
    return _parse(pb.Envelope, body[len(MAGIC) :]).raw


def _parse(message: type[M], data: bytes) -> M:
    try:
        return message.FromString(data)
    except DecodeError as error:
        raise garbled(error) from None


def _field_header(buffer: bytearray, position: int) -> tuple[int, int, int] | None:
    """A field's number and where its content starts and ends, or None until the header has arrived."""
    if position >= len(buffer):
        return None
    tag = buffer[position]
    if tag & 0x87 != _LENGTH_DELIMITED:
        raise garbled("a list has a field of an unknown type")
    size = 0
    for index, byte in enumerate(buffer[position + 1 : position + 1 + _MAX_VARINT_BYTES]):
        size |= (byte & 0x7F) << (7 * index)
        if byte < 0x80:
            start = position + index + 2
            return tag >> 3, start, start + size
    if len(buffer) > position + _MAX_VARINT_BYTES:
        raise garbled("a length never ends")
    return None
