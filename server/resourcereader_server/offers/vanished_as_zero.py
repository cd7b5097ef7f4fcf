"""A peer keeps the old value of whatever a reply leaves out, so what has vanished must be sent as 0."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import islice

from resourcereader.model.offers import Offer, Pool, PoolKey
from resourcereader.model.quantity import Quantity

MAX_VANISHED_POOLS = 256
MAX_VANISHED_RESOURCES = 256

_ZERO = Quantity(0)

Offered = Mapping[PoolKey, Pool]
"""Every pool that a peer has been offered, in its latest form."""


def with_vanished_as_zero(offer: Offer, offered: Offered) -> tuple[Offer, Offered]:
    """The offer with its zeros, and what to remember for the next one."""
    pools = [_with_vanished_resources(pool, offered.get(pool.key)) for pool in offer.pools]
    present = {pool.key for pool in pools}
    missing = [pool for key, pool in offered.items() if key not in present]
    # Unknown is never zero: such a pool stays out of the offer, and is remembered as it was.
    unknown = {pool.key: pool for pool in missing if any(gap.covers(pool) for gap in offer.gaps)}
    # The latest to vanish come first, so the limit drops those that were withdrawn longest ago.
    vanished = islice((pool for pool in missing if pool.key not in unknown), MAX_VANISHED_POOLS)
    pools += [
        replace(pool, resources=dict.fromkeys(pool.resources, _ZERO), own={}, is_idle=False)
        for pool in vanished
    ]
    remembered = {pool.key: pool for pool in pools} | dict(islice(unknown.items(), MAX_VANISHED_POOLS))
    return replace(offer, pools=tuple(pools)), remembered


def _with_vanished_resources(pool: Pool, before: Pool | None) -> Pool:
    if before is None or before.resources.keys() <= pool.resources.keys():
        return pool
    vanished = islice(
        (name for name in before.resources if name not in pool.resources), MAX_VANISHED_RESOURCES
    )
    return replace(pool, resources={**pool.resources, **dict.fromkeys(vanished, _ZERO)})
