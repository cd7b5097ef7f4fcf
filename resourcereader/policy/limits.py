"""Turns a policy's percentages into amounts of a pool."""

from collections.abc import Mapping, Sequence

from resourcereader.model.offers import Pool, Size
from resourcereader.model.resources import unit_nanos, units_of
from resourcereader.policy.arithmetic import Reserves
from resourcereader.policy.model import PeerPolicy, PoolPolicy
from resourcereader.policy.values import nanos_of_limit


def _size_of(pool: Pool) -> Size:
    """A pool with no nodes is as large as what it offers."""
    if pool.stock:
        return pool.stock.size
    amounts = units_of(pool.resources)
    return Size(amounts, amounts, amounts)


def reserves_of(pool: Pool, rules: PoolPolicy, resource: str) -> Reserves:
    unit, written = unit_nanos(resource), 0
    if (limit := rules.reserve.get(resource)) is not None:
        written = nanos_of_limit(limit, _size_of(pool).standing.get(resource, 0) * unit)
    if (stock := pool.stock) is None:
        return Reserves(written)
    return Reserves(written, stock.size.spare.get(resource, 0) * unit, stock.waiting.get(resource, 0) * unit)


def max_of(pool: Pool, peer: PeerPolicy, resource: str) -> int | None:
    if (limit := peer.max.get(resource)) is None:
        return None
    return nanos_of_limit(limit, _size_of(pool).offered.get(resource, 0) * unit_nanos(resource))


def min_of(pool: Pool, peer: PeerPolicy, resource: str) -> int:
    """Nodes that are left out count, or leaving one out could raise another peer's part."""
    return nanos_of_limit(peer.min[resource], _size_of(pool).standing.get(resource, 0) * unit_nanos(resource))


def total_max_of(pools: Sequence[Pool], peer: PeerPolicy) -> Mapping[str, int]:
    """In scheduler units. A percentage is of all pools, with each node counted once."""
    sizes = [_size_of(pool).not_shared for pool in pools] if peer.total_max else []
    return {
        name: nanos_of_limit(limit, sum(size.get(name, 0) for size in sizes) * unit_nanos(name))
        // unit_nanos(name)
        for name, limit in peer.total_max.items()
    }
