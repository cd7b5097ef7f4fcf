"""Which pool a peer's pod runs in. What the consumer writes chooses only among those that it may use."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from resourcereader.apis.liqo.objects import Grant, Slice, name_tag
from resourcereader.model.liqo_labels import CREATOR_LABEL, VIRTUAL_NODE_LABELS
from resourcereader.model.offers import Pool
from resourcereader.model.resources import BATCH_OVERLAPS
from resourcereader.model.selectors import matches
from resourcereader.model.text import quoted
from resourcereader.policy.model import PoolPolicy
from resourcereader.policy.sharing import Sharing
from resourcereader_server.admission.review import RefusalError


@dataclass(frozen=True, slots=True)
class Seat:
    """A pool that the peer may use."""

    pool: PoolPolicy
    is_idle: bool
    slice_name: str = ""
    """Of the slice that holds a grant from it, if the peer has slices."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Hints:
    """What a pod says of where it is meant to go."""

    labels: Mapping[str, str]
    node_selector: Mapping[str, str]
    requested: set[str]
    asks_for_idle: bool


def open_pools(sharing: Sharing, peer: str) -> list[PoolPolicy]:
    pools = sharing.policy.pools_in_force
    # A name in the peer's list that the file does not have is that of an upstream's pool.
    remote = set(sharing.peer(peer).pools or ()).difference(*(each.handles for each in pools))
    return [
        each
        for each in pools
        if (each.upstream and remote)
        or not sharing.why_closed(
            Pool(resources={}, name=each.name, prefix=each.prefix, upstream=each.upstream or ""), peer
        )
    ]


def choose(sharing: Sharing, peer: str, slices: Sequence[Slice], hints: Hints) -> Seat:
    """`slices` are the peer's of our class, with the grants that are believed."""
    if not (pools := open_pools(sharing, peer)):
        raise RefusalError(f"the policy opens no pool to the peer {quoted(peer)}")
    seats = [
        Seat(pool, pool.is_idle or each.grant.is_idle, each.key.partition("/")[2])
        for each in slices
        if each.grant
        for pool in _sources(each.grant, pools, sharing)
    ]
    if slices and not seats:
        raise RefusalError(f"the peer {quoted(peer)} holds no grant from a pool that is open to it")
    seats = seats or [
        Seat(pool, pool.is_idle or bool(pool.upstream and hints.asks_for_idle)) for pool in pools
    ]
    for is_meant in _signs(peer, hints):
        seats = list(filter(is_meant, seats)) or seats
    return min(seats, key=lambda seat: (seat.pool.rank_as_default, seat.is_idle))


def _sources(grant: Grant, pools: Sequence[PoolPolicy], sharing: Sharing) -> list[PoolPolicy]:
    """The open pools that a grant can be from. One that was a loan opens no firm pool."""
    for pool in sharing.policy.pools_in_force:
        if not pool.upstream and name_tag(pool.name or pool.prefix) == grant.pool:
            return [pool] if pool in pools and (pool.is_idle or not grant.is_idle) else []
    return [pool for pool in pools if pool.upstream] or [
        pool for pool in pools if pool.is_idle == grant.is_idle
    ]


def _signs(peer: str, hints: Hints) -> Iterator[Callable[[Seat], object]]:
    """The surest first. Each narrows the choice, unless it would leave nothing."""
    if creator := hints.labels.get(CREATOR_LABEL):
        # With resource enforcement, the provider's Liqo names the account of the slice that pays for the pod.
        suffix = hashlib.sha256(peer.encode()).hexdigest()[:12]
        yield lambda seat: creator == f"{seat.slice_name}-{suffix}"
    yield lambda seat: hints.asks_for_idle and seat.is_idle
    if node := next(filter(None, map(hints.labels.get, VIRTUAL_NODE_LABELS)), None):
        yield lambda seat: node == seat.slice_name
        yield lambda seat: node == seat.pool.name
        for length in range(len(node), 0, -1):
            if node[length - 1] == "-":
                yield _has_prefix(node[: length - 1])
    yield lambda seat: seat.is_idle and not hints.requested.isdisjoint(BATCH_OVERLAPS)
    yield (
        lambda seat: (wanted := seat.pool.node_selector.requirements) and matches(wanted, hints.node_selector)
    )
    yield lambda seat: any(each.key in hints.requested for each in seat.pool.tolerations)


def _has_prefix(prefix: str) -> Callable[[Seat], bool]:
    """Liqo 0.10 calls the virtual node of a pool with no name `<prefix>-<cluster name>`."""
    return lambda seat: not (seat.pool.name or seat.slice_name) and (seat.pool.prefix or "liqo") == prefix
