"""How many replicas of a pod would really run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from resourcereader.advice.demand import Demand
from resourcereader.advice.room import Room
from resourcereader.model.offers import Offer, Pool, PoolKey
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import BATCH_OVERLAPS, PODS, as_plain, quantities_of, unit_nanos

_ZERO = Quantity(0)


@dataclass(frozen=True, slots=True, kw_only=True)
class PoolFit:
    name: str
    prefix: str
    replicas: int
    upper_bound: bool
    limited_by: tuple[str, ...]
    """Such as `offer: cpu` or `nodes: memory`."""
    within_offer: int
    """How many the offer alone would allow."""
    room: Room | None
    """None for a pool whose nodes are not known here, and for callers that may not use `explain`."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Fit:
    pools: tuple[PoolFit, ...]
    request: Mapping[str, Quantity]
    """One replica's effective request."""
    not_evaluated: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    """The pools that are left out, each with the reason."""
    dropped: tuple[str, ...] = ()
    """The fields of the pod's spec that Liqo does not deliver."""

    @property
    def replicas(self) -> int:
        return sum(pool.replicas for pool in self.pools)

    @property
    def upper_bound(self) -> bool:
        """Whether fewer may run, because of something that was not evaluated."""
        return bool(self.not_evaluated) or any(pool.upper_bound and pool.replicas for pool in self.pools)

    def without_nodes(self) -> "Fit":
        return replace(self, pools=tuple(map(_without_nodes, self.pools)))


def _without_nodes(pool: PoolFit) -> PoolFit:
    """Where the offer decides, a mention of the nodes would let a peer probe what it may not use."""
    by_offer = tuple(limit for limit in pool.limited_by if limit.startswith("offer:"))
    return replace(pool, room=None, limited_by=by_offer or pool.limited_by)


def fit(offer: Offer, rooms: Mapping[PoolKey, Room], demand: Demand) -> Fit:
    return Fit(
        pools=tuple(
            _fit_pool(pool, None if pool.upstream else rooms.get(pool.key), demand) for pool in offer.pools
        ),
        request=quantities_of(demand.request),
        not_evaluated=demand.not_evaluated,
        unknown=tuple(map(str, offer.gaps)),
        dropped=demand.dropped,
    )


def asked_of(pool: Pool, demand: Demand) -> dict[str, int]:
    """What one replica takes from the pool's offer."""
    request = dict(as_plain(demand.request_as_borrower) if pool.is_idle else demand.request)
    # A fixed or upstream pool that says nothing of slots is taken not to limit them.
    if PODS not in pool.resources and len(request) > 1:
        del request[PODS]
    return request


def left_in(pool: Pool) -> dict[str, int]:
    """The offer, less what the peer's pods hold already."""
    return {
        name: (amount.nanos - pool.own.get(name, _ZERO).nanos) // unit_nanos(name)
        for name, amount in pool.resources.items()
    }


def _fit_pool(pool: Pool, room: Room | None, demand: Demand) -> PoolFit:
    if room and pool.is_idle:
        room = replace(
            room, limits={BATCH_OVERLAPS.get(name, name): nodes for name, nodes in room.limits.items()}
        )
    left = left_in(pool)
    by_resource = {name: left.get(name, 0) // units for name, units in asked_of(pool, demand).items()}
    within_offer = min(by_resource.values())
    replicas = min(within_offer, room.replicas) if room else within_offer
    limited_by = [f"offer: {name}" for name, count in by_resource.items() if count == replicas]
    if room and room.replicas == replicas:
        limited_by += [f"nodes: {limit}" for limit in room.limits]
    return PoolFit(
        name=pool.name,
        prefix=pool.prefix,
        replicas=replicas,
        upper_bound=room is None or bool(demand.not_evaluated),
        limited_by=tuple(limited_by),
        within_offer=within_offer,
        room=room,
    )
