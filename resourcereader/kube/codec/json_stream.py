"""Splits Kubernetes' JSON lists and watches into objects, leaving each one undecoded."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import msgspec

from resourcereader.documents.nesting import without_deep_parts
from resourcereader.kube.codec.stream import ListEnd, Status, WatchEvent, check_size, garbled
from resourcereader.model.changes import object_key

T = TypeVar("T")
S = TypeVar("S", bound=msgspec.Struct)

CONTENT_TYPE = "application/json"
MAX_PAGE_BYTES = 1 << 30


class _Metadata(msgspec.Struct, rename={"version": "resourceVersion", "next_page": "continue"}):
    name: str = ""
    namespace: str = ""
    version: str = ""
    next_page: str = ""


class _Object(msgspec.Struct):
    metadata: _Metadata


class _Page(msgspec.Struct):
    metadata: _Metadata
    items: list[msgspec.Raw] | None


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Details(msgspec.Struct, rename="camel"):
    retry_after_seconds: int = 0


class _Status(msgspec.Struct):
    code: int = 0
    message: str = ""
    details: _Details | None = None


class ListSplitter:
    """Holds one page until it is complete."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, chunk: bytes) -> list[bytes]:
        self._buffer += chunk
        check_size(len(self._buffer), MAX_PAGE_BYTES)
        return []

    def finish(self) -> tuple[list[bytes], ListEnd]:
        page = _parse(_Page, self._buffer)
        return [bytes(item) for item in page.items or ()], ListEnd(
            page.metadata.version, page.metadata.next_page
        )


class WatchSplitter:
    """Each event is one line."""

    def __init__(self) -> None:
        self._partial_line = bytearray()

    def feed(self, chunk: bytes) -> Iterator[WatchEvent]:
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            line, self._partial_line = self._partial_line + end, bytearray()
            if line.strip():
                yield _event(line)
        self._partial_line += rest
        check_size(len(self._partial_line))


def _event(line: bytearray) -> WatchEvent:
    event = _parse(_Event, line)
    raw = bytes(event.object)
    if event.type == "ERROR":
        raise status_of(raw).as_error()
    meta = _parse(_Object, raw).metadata
    return WatchEvent(event.type, object_key(meta.namespace, meta.name), meta.version, raw)


def key_of(raw: bytes) -> str:
    meta = _parse(_Object, raw).metadata
    return object_key(meta.namespace, meta.name)


def status_of(body: bytes) -> Status:
    status = _parse(_Status, body)
    return Status(status.code, status.message, status.details.retry_after_seconds if status.details else 0)


def at_any_depth(decode: Callable[[Any], T], data: bytes | bytearray) -> T:
    """The API server stores 10,000 levels, in the managed fields of any kind, and Python reads 1,000."""
    try:
        return decode(data)
    except RecursionError:
        return decode(without_deep_parts(bytes(data)))


def _parse(struct: type[S], data: bytes | bytearray) -> S:
    try:
        return at_any_depth(lambda text: msgspec.json.decode(text, type=struct), data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise garbled(error) from None
