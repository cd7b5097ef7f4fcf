"""Each RPC as a value, so that the blocking and the asyncio client differ only in how they wait."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from google.protobuf.message import DecodeError

from resourcereader.errors import InputError, UnavailableError
from resourcereader.reader import Offer, check_cluster_id
from resourcereader.wire.offers import SERVICE, offer_from_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, PoolResourceList

R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class Call(Generic[R]):
    method: str
    request: bytes
    decode: Callable[[bytes], R]

    @property
    def path(self) -> str:
        return f"/{SERVICE}/{self.method}"

    def result(self, reply: bytes, address: str) -> R:
        try:
            return self.decode(reply)
        except (DecodeError, InputError) as error:
            raise UnavailableError(f"{address} sent a reply that cannot be read: {error}") from None


def read(cluster_id: str) -> Call[Offer]:
    return Call(
        "ReadResources",
        _identity(cluster_id),
        lambda reply: offer_from_wire(PoolResourceList.FromString(reply)),
    )


def remove_cluster(cluster_id: str) -> Call[None]:
    return Call("RemoveCluster", _identity(cluster_id), lambda _: None)


def subscribe() -> Call[str]:
    return Call("Subscribe", b"", lambda reply: ClusterIdentity.FromString(reply).clusterID)


def _identity(cluster_id: str) -> bytes:
    return ClusterIdentity(clusterID=check_cluster_id(cluster_id)).SerializeToString()
