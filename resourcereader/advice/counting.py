"""Works out a `Fit`: each node's room, then the rules among the replicas, then the offer."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from resourcereader.accounting.node_table import Columns
from resourcereader.accounting.pool_matcher import NodePool
from resourcereader.advice.demand import Demand
from resourcereader.advice.fit import Fit, PoolFit
from resourcereader.advice.placement import other_pods
from resourcereader.advice.placement.among_replicas import count_among_replicas
from resourcereader.advice.placement.claims import apply_claims
from resourcereader.advice.placement.rules import SPREAD
from resourcereader.advice.placement.scene import Limits, Scene
from resourcereader.advice.room import NodeRooms, Room, rooms_in
from resourcereader.model.offers import Offer, Pool, PoolKey
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import BATCH_OVERLAPS, PODS, Amounts, as_plain, quantities_of, unit_nanos

Nodes = Mapping[PoolKey, tuple[NodePool, Columns]]

_ZERO = Quantity(0)


def asked_of(pool: Pool, demand: Demand, also: Amounts) -> dict[str, int]:
    """What one replica takes from the pool's offer."""
    request = {**(as_plain(demand.request_as_borrower) if pool.is_idle else demand.request), **also}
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


def limits_of(demand: Demand, scene: Scene) -> Limits:
    """All but spread, whose domains may depend on the pool."""
    limits = Limits()
    for apply in (
        other_pods.apply_their_rules,
        other_pods.apply_anti_affinity,
        other_pods.apply_affinity,
        apply_claims,
    ):
        apply(demand.rules, scene, limits)
    return limits


def fit(offer: Offer, nodes: Nodes, scene: Scene, demand: Demand, limits: Limits) -> Fit:
    """It adds spread to `limits`."""
    by_offer = {pool.key: _by_resource(pool, demand, limits.asked) for pool in offer.pools}
    local = {pool.key: nodes[pool.key] for pool in offer.pools if pool.key in nodes and not pool.upstream}
    allowed = {key: min(by_offer[key].values()) for key in local}
    _apply_spread(demand, [each for key, each in local.items() if allowed[key] > 0], scene, limits)
    rooms = {key: rooms_in(columns, demand.in_pool(pool), limits) for key, (pool, columns) in local.items()}
    counts, doubts = _counts(rooms, allowed, limits)
    if not any(replicas for replicas, _ in counts.values()):
        doubts = []
    not_evaluated = tuple(dict.fromkeys((*demand.not_evaluated, *limits.not_evaluated, *doubts)))
    pools = (
        _fit_pool(each, by_offer[each.key], counts.get(each.key), bool(not_evaluated)) for each in offer.pools
    )
    return Fit(
        pools=tuple(pools),
        request=quantities_of({**demand.request, **limits.asked}),
        not_evaluated=not_evaluated,
        unknown=tuple(map(str, offer.gaps)),
        dropped=demand.dropped,
    )


def _by_resource(pool: Pool, demand: Demand, also: Amounts) -> dict[str, int]:
    left = left_in(pool)
    return {name: left.get(name, 0) // units for name, units in asked_of(pool, demand, also).items()}


def _apply_spread(
    demand: Demand, pools: Sequence[tuple[NodePool, Columns]], scene: Scene, limits: Limits
) -> None:
    """A peer's pod is kept in one pool by node affinity, which narrows its domains."""
    if not (demand.rules.spreads and demand.through_liqo and pools):
        other_pods.apply_spread(demand.rules, demand.placement, scene, limits, None)
    elif len({(frozenset(columns.names), pool.tolerations) for pool, columns in pools}) == 1:
        pool, columns = pools[0]
        other_pods.apply_spread(demand.rules, demand.in_pool(pool).placement, scene, limits, columns.names)
    else:
        limits.not_evaluated.append(f"{SPREAD} over several pools")


def _counts(
    rooms: Mapping[PoolKey, NodeRooms], allowed: Mapping[PoolKey, int], limits: Limits
) -> tuple[dict[PoolKey, tuple[int, Room]], list[str]]:
    """For each pool its replicas and its room, and why the sum may be too high."""
    doubts = list(limits.left_to_chance)
    if not limits.ties_nodes_together:
        plain = {key: each.room() for key, each in rooms.items()}
        return {key: (min(allowed[key], room.replicas), room) for key, room in plain.items()}, doubts
    takers = {key: by_node for key, each in rooms.items() if allowed[key] > 0 and (by_node := each.by_node())}
    count = count_among_replicas(list(takers.values()), limits)
    most, left, counts = dict(zip(takers, count.most, strict=True)), count.total, {}
    for key, each in rooms.items():
        if key in takers:
            left -= (replicas := min(allowed[key], most[key], left))
            # Other pools may have taken some of what this one could.
            shown = most[key] if replicas == allowed[key] else replicas
            counts[key] = replicas, each.room(shown, count.rule)
        else:
            counts[key] = 0, each.room()
    is_cut = any(allowed[key] < min(most[key], count.total) for key in takers)
    if is_cut and len(takers) > 1 and not count.are_pools_apart:
        doubts.append("how the replicas fall into pools whose offers limit them")
    return counts, [*doubts, *count.left_to_chance]


def _fit_pool(
    pool: Pool, by_resource: Mapping[str, int], count: tuple[int, Room] | None, is_bound: bool
) -> PoolFit:
    within_offer = min(by_resource.values())
    replicas, room = (within_offer, None) if count is None or pool.upstream else count
    if room and pool.is_idle:
        room = replace(
            room, limits={BATCH_OVERLAPS.get(name, name): nodes for name, nodes in room.limits.items()}
        )
    limited_by = [f"offer: {name}" for name, most in by_resource.items() if most == replicas]
    if room and room.replicas == replicas:
        limited_by += [f"nodes: {limit}" for limit in room.limits]
    return PoolFit(
        name=pool.name,
        prefix=pool.prefix,
        replicas=replicas,
        upper_bound=room is None or is_bound,
        limited_by=tuple(limited_by),
        within_offer=within_offer,
        room=room,
    )
