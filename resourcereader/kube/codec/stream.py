"""What lists and watches consist of, in either encoding."""

from dataclasses import dataclass

from resourcereader.kube.failures import ConnectionLostError, StatusError

# etcd stores at most 1.5 MiB an object by default, and JSON's escapes can multiply that.
MAX_OBJECT_BYTES = 32 << 20


@dataclass(frozen=True, slots=True)
class ListEnd:
    version: str
    next_page: str = ""


@dataclass(frozen=True, slots=True)
class WatchEvent:
    type: str
    key: str
    version: str
    raw: bytes


@dataclass(frozen=True, slots=True)
class Status:
    code: int
    message: str
    retry_after: int

    def as_error(self) -> StatusError:
        return StatusError(self.code, self.message, retry_after=self.retry_after)


def garbled(why: object) -> ConnectionLostError:
    return ConnectionLostError(f"the API server's reply cannot be read: {why}")


def check_size(size: int, limit: int = MAX_OBJECT_BYTES) -> None:
    if size > limit:
        raise garbled(f"one part is larger than {limit >> 20} MiB")
