"""The three methods. An error would make Karmada drop every cluster's answer, so what is not known is -1."""

import logging
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import replace

from google.protobuf.message import DecodeError

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.advice.counting import limits_of
from resourcereader.advice.packing import Packing
from resourcereader.advice.together import Part
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.errors import InputError, ResourceReaderError, UnavailableError
from resourcereader.model.resources import BATCH_OVERLAPS
from resourcereader.model.text import printable
from resourcereader.wire.karmada_pb2 import Count, ReplicasQuestion, SetsQuestion, StuckQuestion
from resourcereader_clients.readers.assembly import Chain
from resourcereader_server.auth.callers import Caller
from resourcereader_server.karmada.questions import assumed_parts, demand_of_replica, parts_of
from resourcereader_server.karmada.stuck import stuck_replicas

log = logging.getLogger(__name__)

SERVICE = "github.com.karmada_io.karmada.pkg.estimator.service.Estimator"
KARMADAS_NAMES = ("system:karmada:karmada-scheduler-grpc", "system:karmada:karmada-descheduler-grpc")
_UNKNOWN, _MAX_INT32 = -1, 2**31 - 1


class Estimator:
    def __init__(self, chain: Chain, peer: str, client_names: Collection[str]) -> None:
        self.unknown = 0
        """How often the answer was -1."""
        self._chain, self._peer, self._client_names = chain, peer, client_names
        self._warn = LogOnce(log, rewordings=False)
        self.methods: dict[str, Callable[[bytes], Awaitable[int]]] = {
            "MaxAvailableReplicas": self._replicas,
            "MaxAvailableComponentSets": self._sets,
            "GetUnschedulableReplicas": self._stuck,
        }

    async def answer(self, method: str, request: bytes, caller: Caller) -> bytes:
        if caller.only_id not in self._client_names:
            caller.require_id(self._peer)
        try:
            async with self._chain.advisor.side.seat():
                count = min(await self.methods[method](request), _MAX_INT32)
        except (ResourceReaderError, DecodeError) as error:
            self._warn(
                printable(f"Karmada is told that {method} is not known: {error}"),
                (method, type(error).__name__),
            )
            count, self.unknown = _UNKNOWN, self.unknown + 1
        return Count(count=count).SerializeToString()

    async def _replicas(self, request: bytes) -> int:
        def read() -> tuple[list[Part], list[Part]]:
            asked = ReplicasQuestion.FromString(request)
            demand = demand_of_replica(asked.replica, asked.replica.namespace)
            return [Part("", 1, demand)], assumed_parts(asked.assumed, 1)

        return await self._count(*await self._chain.advisor.side.run(read))

    async def _sets(self, request: bytes) -> int:
        def read() -> tuple[list[Part], list[Part]]:
            asked = SetsQuestion.FromString(request)
            assumed = assumed_parts(asked.assumed, len(asked.components))
            return parts_of(asked.components, asked.namespace), assumed

        return await self._count(*await self._chain.advisor.side.run(read))

    async def _count(self, members: Sequence[Part], assumed: Sequence[Part]) -> int:
        if not members:
            raise InputError("the request has no component with replicas")
        advisor = self._chain.advisor
        offer, nodes, scene = await advisor.copies_for(
            [each.demand for each in (*members, *assumed)], self._peer
        )
        if offer.gaps:
            raise UnavailableError(str(offer.gaps[0]))
        # Nothing makes borrowers of Karmada's pods, so an idle pool is only for those that ask for the loan.
        if not all(each.demand.request.keys() & BATCH_OVERLAPS.keys() for each in members):
            offer = replace(offer, pools=tuple(pool for pool in offer.pools if not pool.is_idle))

        def work() -> int:
            packing = Packing(offer, nodes)
            for each in assumed:
                packing.place(each.demand, limits_of(each.demand, scene), each.wanted)
            return packing.count_sets(
                [(each.demand, limits_of(each.demand, scene), each.wanted) for each in members]
            )

        return await advisor.side.run(work)

    async def _stuck(self, request: bytes) -> int:
        asked = StuckQuestion.FromString(request)
        if asked.workload.kind != "Deployment" or not isinstance(self._chain.feed, ClusterFeed):
            raise UnavailableError("only a Deployment in a live cluster can be looked at")
        seconds = asked.longer_than_nanoseconds / 1e9
        return await stuck_replicas(
            self._chain.feed.api, asked.workload.namespace, asked.workload.name, seconds
        )
