"""The `resource_reader` service. Handlers take and give bytes, so that a cached reply is sent as it is."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any, TypeVar

import grpc
import msgspec
from google.protobuf.message import DecodeError, Message

from resourcereader.advice.history import history_to_wire
from resourcereader.advice.manifest import demand_of_json, parts_of_json
from resourcereader.advice.wire import explanation_to_wire, fit_to_wire, whole_fit_to_wire
from resourcereader.concurrency.latency import Latencies
from resourcereader.model.errors import (
    InputError,
    LoopError,
    RefusedError,
    ResourceReaderError,
    UnavailableError,
)
from resourcereader.model.offers import ALL_CLUSTERS, Offer, check_cluster_id
from resourcereader.model.reports import Report
from resourcereader.model.text import printable
from resourcereader.wire import metadata
from resourcereader.wire.advice_pb2 import ExplainRequest, FitRequest, HistoryRequest, SurveyReply
from resourcereader.wire.offers import SERVICE, offer_to_wire
from resourcereader.wire.reports import report_from_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, NodeReport, OfferUpdate
from resourcereader_clients.fleet.chronicle import Chronicle
from resourcereader_clients.fleet.surveying import take_survey
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.chain_hops import extend_route
from resourcereader_server.auth.callers import Caller, Gate
from resourcereader_server.karmada.estimator import SERVICE as KARMADA_SERVICE
from resourcereader_server.karmada.estimator import Estimator
from resourcereader_server.offers.agent_reports import Publishing
from resourcereader_server.offers.announcer import Announcer, Subscriber
from resourcereader_server.offers.offer_book import OfferBook

M = TypeVar("M", bound=Message)
Context = grpc.aio.ServicerContext[bytes, bytes]
Method = Callable[[Any, Caller, Context], Awaitable[bytes | None]]

DEFAULT_MAX_STREAMS = 2048
# gRPC drops a status whose encoded message passes 8 KiB.
_MAX_DETAILS = 600
# Handing one this short to the thread takes longer than reading it.
_SHORT_WORKLOAD = 2048
_REFUSAL_SECONDS = 1
_SHUTTING_DOWN = "the server is shutting down"
_STREAMS = ("Subscribe", "WatchOffer", "Publish")
_LATENCIES = Latencies("call_seconds", "Time to answer an RPC that is not a stream.", "method")


class ReaderService:
    """The RPCs of one listener. Each asks the listener's gate who is calling."""

    def __init__(
        self,
        book: OfferBook,
        announcer: Announcer,
        chain: Chain,
        chronicle: Chronicle,
        publishing: Publishing,
        *,
        server_id: str,
        max_streams: int,
        estimator: Estimator | None = None,
    ) -> None:
        self._estimator = estimator
        self.calls: Counter[tuple[str, str]] = Counter()
        """Finished calls, by method and status."""
        self.notifications = 0
        self._book = book
        self._announcer = announcer
        self._chain, self._advisor = chain, chain.advisor
        self._chronicle = chronicle
        self._publishing = publishing
        self._server_id = server_id
        self._max_streams = max_streams

    def handlers(self, gate: Gate) -> list[grpc.GenericRpcHandler]:
        return [
            self._own_handler(gate),
            *([self._karmada_handler(self._estimator, gate)] if self._estimator else ()),
        ]

    def _karmada_handler(self, estimator: Estimator, gate: Gate) -> grpc.GenericRpcHandler:
        async def answer(name: str, request: bytes, caller: Caller, context: Context) -> bytes:
            self._extend_route(context)
            return await estimator.answer(name, request, caller)

        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: grpc.unary_unary_rpc_method_handler(self._with_status(name, partial(answer, name), gate))
            for name in estimator.methods
        }
        return grpc.method_handlers_generic_handler(KARMADA_SERVICE, handlers)

    def _own_handler(self, gate: Gate) -> grpc.GenericRpcHandler:
        unary, stream = grpc.unary_unary_rpc_method_handler, grpc.unary_stream_rpc_method_handler
        methods: dict[str, tuple[Callable[..., grpc.RpcMethodHandler[bytes, bytes]], Method]] = {
            "ReadResources": (unary, self._read),
            "RemoveCluster": (unary, self._remove),
            "Subscribe": (stream, self._subscribe),
            "WatchOffer": (stream, self._watch_offer),
            "Explain": (unary, self._explain),
            "History": (unary, self._history),
            "Survey": (unary, self._survey),
            "Fit": (unary, self._fit),
            "FitWhole": (unary, self._fit_whole),
            "Publish": (grpc.stream_unary_rpc_method_handler, self._publish),
        }
        handlers: dict[str, grpc.RpcMethodHandler[bytes, bytes]] = {
            name: kind(self._with_status(name, method, gate)) for name, (kind, method) in methods.items()
        }
        return grpc.method_handlers_generic_handler(SERVICE, handlers)

    async def _read(self, request: bytes, caller: Caller, context: Context) -> bytes:
        caller.require_id(cluster_id := _cluster_id(request))
        # An offer that can be cached has no upstream, and so no part in a loop.
        if (entry := self._book.cached(cluster_id)) is None:
            self._extend_route(context)
            entry = await self._book.current(cluster_id)
        if trailers := _trailers(entry.offer(), context):
            context.set_trailing_metadata(trailers)
        return entry.reply()

    async def _remove(self, request: bytes, caller: Caller, context: Context) -> bytes:
        # Liqo sends the empty id when it is told of a peer that it does not know.
        if (cluster_id := _cluster_id(request)) != ALL_CLUSTERS:
            caller.require_id(cluster_id)
            self._extend_route(context)
            await self._book.remove(cluster_id)
        return b""

    async def _subscribe(self, request: bytes, caller: Caller, context: Context) -> None:
        if len(self._announcer) >= self._max_streams:
            # Liqo subscribes again the moment that it is refused.
            await asyncio.sleep(_REFUSAL_SECONDS)
        if caller.only_id:
            # Without an offer to compare with, the next change for anyone would count as this peer's.
            self._extend_route(context)
            await self._book.current(caller.only_id)
        with self._subscription(Subscriber(caller.only_id)) as subscriber:
            while (cluster_id := await subscriber.next()) is not None:
                await context.write(ClusterIdentity(clusterID=cluster_id).SerializeToString())
                self.notifications += 1
        raise UnavailableError(_SHUTTING_DOWN)

    async def _watch_offer(self, request: bytes, caller: Caller, context: Context) -> None:
        caller.require_id(cluster_id := _cluster_id(request))
        self._extend_route(context)
        sent = None
        with self._subscription(Subscriber(cluster_id, hears_outages=True)) as subscriber:
            while await subscriber.next() is not None:
                try:
                    entry = self._book.cached(cluster_id) or await self._book.current(cluster_id)
                    update = _update_of(entry.reply(), bool(entry.offer().gaps))
                except UnavailableError as error:
                    update = OfferUpdate(unavailable=str(error)).SerializeToString()
                if update != sent:
                    await context.write(sent := update)
                    self.notifications += 1
        raise UnavailableError(_SHUTTING_DOWN)

    async def _explain(self, request: bytes, caller: Caller, context: Context) -> bytes:
        caller.require_operator("explain")
        self._extend_route(context)
        asked = _parse(ExplainRequest, request)
        cluster_id, side = check_cluster_id(asked.cluster_id), self._advisor.side
        async with side.seat():
            explanation = await self._advisor.explain(
                cluster_id, nodes=asked.nodes, after=asked.nodes_after, most=asked.max_nodes
            )
            return await side.run(lambda: explanation_to_wire(explanation).SerializeToString())

    async def _history(self, request: bytes, caller: Caller, context: Context) -> bytes:
        caller.require_operator("history")
        asked = _parse(HistoryRequest, request)
        async with (side := self._advisor.side).seat():
            history = self._chronicle.history(
                check_cluster_id(asked.cluster_id), since=asked.since, until=asked.until, most=asked.most
            )
            return await side.run(lambda: history_to_wire(history).SerializeToString())

    async def _survey(self, request: bytes, caller: Caller, context: Context) -> bytes:
        caller.require_operator("status")
        self._extend_route(context)
        async with self._advisor.side.seat():
            return SurveyReply(json=msgspec.json.encode(await take_survey(self._chain))).SerializeToString()

    async def _fit(self, request: bytes, caller: Caller, context: Context) -> bytes:
        asked, through_liqo = self._fit_request(request, caller, context)
        async with (side := self._advisor.side).seat():
            parse = partial(demand_of_json, asked.workload, through_liqo=through_liqo)
            demand = parse() if len(asked.workload) <= _SHORT_WORKLOAD else await side.run(parse)
            fit = await self._advisor.fit(demand, asked.cluster_id)
            return fit_to_wire(fit if caller.sees_nodes else fit.without_nodes()).SerializeToString()

    async def _fit_whole(self, request: bytes, caller: Caller, context: Context) -> bytes:
        asked, through_liqo = self._fit_request(request, caller, context)
        async with (side := self._advisor.side).seat():
            parts = await side.run(lambda: parts_of_json(asked.workload, through_liqo=through_liqo))
            whole = await self._advisor.fit_whole(parts, asked.cluster_id)
            return await side.run(
                lambda: whole_fit_to_wire(
                    whole if caller.sees_nodes else whole.without_nodes()
                ).SerializeToString()
            )

    def _fit_request(self, request: bytes, caller: Caller, context: Context) -> tuple[FitRequest, bool]:
        asked = _parse(FitRequest, request)
        caller.require_id(check_cluster_id(asked.cluster_id))
        self._extend_route(context)
        return asked, bool(asked.cluster_id) and not asked.as_written

    async def _publish(self, requests: AsyncIterator[bytes], caller: Caller, context: Context) -> bytes:
        async def next_report() -> Report | None:
            # Not through `requests`, whose generators cost memory for each of thousands of streams.
            read = await context.read()
            return report_from_wire(_parse(NodeReport, read)) if isinstance(read, bytes) else None

        await self._publishing.receive(next_report, partial(_token, context))
        return b""

    def _subscription(self, subscriber: Subscriber) -> AbstractContextManager[Subscriber]:
        if len(self._announcer) >= self._max_streams:
            message = f"the server has its limit of {self._max_streams} streams open (--max-streams)"
            raise RefusedError(message, "RESOURCE_EXHAUSTED")
        return self._announcer.subscription(subscriber)

    def _extend_route(self, context: Context) -> None:
        extend_route(context.invocation_metadata() or (), self._server_id)

    def _with_status(
        self, name: str, method: Method, gate: Gate
    ) -> Callable[[bytes, Context], Awaitable[bytes | None]]:
        async def handle(request: bytes, context: Context) -> bytes | None:
            status, started = "CANCELLED", time.perf_counter()
            try:
                reply = await method(request, gate.caller(context), context)
                status = "OK"
                return reply
            except ResourceReaderError as error:
                status, details = _status_of(error), str(error)[:_MAX_DETAILS]
                trailers = ((metadata.LOOP, error.closes_at),) if isinstance(error, LoopError) else ()
            except grpc.aio.InternalError:
                # What a write raises when the peer has gone.
                return None
            except Exception:
                status = "UNKNOWN"
                raise
            finally:
                self.calls[name, status] += 1
                if name not in _STREAMS:
                    _LATENCIES.note(name, started)
            return await context.abort(grpc.StatusCode[status], printable(details), trailers)

        return handle


@lru_cache(maxsize=4)
def _update_of(reply: bytes, is_partial: bool) -> bytes:
    """Many subscribers have the same offer."""
    update = OfferUpdate(partial=is_partial)
    update.offer.MergeFromString(reply)
    return update.SerializeToString(deterministic=True)


def _trailers(offer: Offer, context: Context) -> list[tuple[str, str | bytes]]:
    trailers: list[tuple[str, str | bytes]] = [(metadata.PARTIAL, "true")] if offer.gaps else []
    for key, _ in context.invocation_metadata() or ():
        if key == metadata.VIA:
            own = Offer(tuple(replace(pool, resources=pool.own) for pool in offer.pools if pool.own))
            idle = Offer(tuple(replace(pool, resources={}) for pool in offer.pools if pool.is_idle))
            sent = {metadata.OWN: own, metadata.IDLE: idle}
            return [
                *trailers,
                *((name, offer_to_wire(each).SerializeToString()) for name, each in sent.items()),
            ]
    return trailers


def _token(context: Context) -> str:
    headers = {key: value for key, value in context.invocation_metadata() or ()}  # noqa: C416
    return str(headers.get("authorization", "")).removeprefix("Bearer ")


def _status_of(error: ResourceReaderError) -> str:
    if isinstance(error, RefusedError):
        return error.code
    return "INVALID_ARGUMENT" if isinstance(error, InputError) else "UNAVAILABLE"


def _parse(message: type[M], request: bytes) -> M:
    try:
        return message.FromString(request)
    except DecodeError:
        raise InputError(f"the request is not a {message.DESCRIPTOR.name}") from None


def _cluster_id(request: bytes) -> str:
    return check_cluster_id(_parse(ClusterIdentity, request).clusterID)
