"""Each RPC as a value: what to send, and how to read the reply."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import msgspec
from google.protobuf.message import DecodeError

from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit
from resourcereader.advice.history import History, history_from_wire
from resourcereader.advice.manifest import Manifest, whole_json, workload_json
from resourcereader.advice.survey import Survey
from resourcereader.advice.together import WholeFit
from resourcereader.advice.wire import explanation_from_wire, fit_from_wire, whole_fit_from_wire
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.model.offers import Gap, Offer, PoolKey, check_cluster_id
from resourcereader.model.quantity import Quantity
from resourcereader.wire import metadata
from resourcereader.wire.advice_pb2 import (
    ExplainReply,
    ExplainRequest,
    FitReply,
    FitRequest,
    FitWholeReply,
    HistoryReply,
    HistoryRequest,
    SurveyReply,
)
from resourcereader.wire.offers import SERVICE, offer_from_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, OfferUpdate, PoolResourceList

R = TypeVar("R")

# About a megabyte. Most gRPC clients take no more than four.
NODES_A_PAGE = 500


@dataclass(frozen=True, slots=True)
class Reply:
    body: bytes
    sender: str
    trailers: Mapping[str, object]


@dataclass(frozen=True, slots=True)
class Call(Generic[R]):
    method: str
    request: bytes
    decode: Callable[[Reply], R]

    @property
    def path(self) -> str:
        return f"/{SERVICE}/{self.method}"

    def result(self, reply: Reply) -> R:
        try:
            return self.decode(reply)
        except (DecodeError, InputError, msgspec.DecodeError) as error:
            raise UnavailableError(f"{reply.sender} sent a reply that cannot be read: {error}") from None


def read(cluster_id: str) -> Call[Offer]:
    def decode(reply: Reply) -> Offer:
        offer = offer_from_wire(PoolResourceList.FromString(reply.body))
        own, idle = (_in_trailer(reply, name) for name in (metadata.OWN, metadata.IDLE))
        if own or idle:
            pools = (
                replace(pool, own=own.get(pool.key, {}), is_idle=pool.key in idle) for pool in offer.pools
            )
            offer = replace(offer, pools=tuple(pools))
        return _with_gap(offer, reply) if metadata.PARTIAL in reply.trailers else offer

    return Call("ReadResources", _identity(cluster_id), decode)


def remove_cluster(cluster_id: str) -> Call[None]:
    return Call("RemoveCluster", _identity(cluster_id), lambda _: None)


def subscribe() -> Call[str]:
    return Call("Subscribe", b"", lambda reply: ClusterIdentity.FromString(reply.body).clusterID)


def watch_offer(cluster_id: str) -> Call[Offer | str]:
    """Gives an offer, or the reason why there is none."""

    def decode(reply: Reply) -> Offer | str:
        update = OfferUpdate.FromString(reply.body)
        if not update.HasField("offer"):
            return update.unavailable
        offer = offer_from_wire(update.offer)
        return _with_gap(offer, reply) if update.partial else offer

    return Call("WatchOffer", _identity(cluster_id), decode)


def explain(cluster_id: str, *, nodes: bool, after: str = "") -> Call[Explanation]:
    request = ExplainRequest(
        cluster_id=check_cluster_id(cluster_id), nodes=nodes, max_nodes=NODES_A_PAGE, nodes_after=after
    ).SerializeToString()
    return Call("Explain", request, lambda reply: explanation_from_wire(ExplainReply.FromString(reply.body)))


def history(cluster_id: str, *, since: float = 0, until: float = 0, most: int = 0) -> Call[History]:
    request = HistoryRequest(cluster_id=check_cluster_id(cluster_id), since=since, until=until, most=most)
    return Call(
        "History",
        request.SerializeToString(),
        lambda reply: history_from_wire(HistoryReply.FromString(reply.body)),
    )


def survey() -> Call[Survey]:
    return Call(
        "Survey", b"", lambda reply: msgspec.json.decode(SurveyReply.FromString(reply.body).json, type=Survey)
    )


def fit_whole(manifest: Manifest, cluster_id: str, *, as_written: bool) -> Call[WholeFit]:
    request = FitRequest(
        cluster_id=check_cluster_id(cluster_id), workload=whole_json(manifest), as_written=as_written
    )
    return Call(
        "FitWhole",
        request.SerializeToString(),
        lambda reply: whole_fit_from_wire(FitWholeReply.FromString(reply.body)),
    )


def fit(manifest: Manifest, cluster_id: str, *, as_written: bool, template: str | None) -> Call[Fit]:
    request = FitRequest(
        cluster_id=check_cluster_id(cluster_id),
        workload=workload_json(manifest, template=template),
        as_written=as_written,
    )
    return Call(
        "Fit", request.SerializeToString(), lambda reply: fit_from_wire(FitReply.FromString(reply.body))
    )


def _in_trailer(reply: Reply, name: str) -> dict[PoolKey, Mapping[str, Quantity]]:
    if not isinstance(encoded := reply.trailers.get(name), bytes):
        return {}
    return {pool.key: pool.resources for pool in offer_from_wire(PoolResourceList.FromString(encoded)).pools}


def _with_gap(offer: Offer, reply: Reply) -> Offer:
    return replace(
        offer, gaps=(Gap(upstream=reply.sender, reason="the state of some of its pools is unknown"),)
    )


def _identity(cluster_id: str) -> bytes:
    return ClusterIdentity(clusterID=check_cluster_id(cluster_id)).SerializeToString()
