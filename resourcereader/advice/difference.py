"""What a change of policy would do to each peer."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.model.offers import Pool, PoolKey
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import IDLE_FLOOR, Amounts, add_into, quantity_of, units_of, without_batch
from resourcereader.policy.sharing import Sharing

_ZERO = Quantity(0)


@dataclass(frozen=True)
class Standing:
    """One peer's, under one policy."""

    offer: Mapping[tuple[PoolKey, str], Quantity]
    overuse: Mapping[tuple[PoolKey, str], Quantity]
    held: Amounts
    """In all pools. Loans are left out, since their names depend on the pools."""

    @classmethod
    def of(cls, unscaled: Sequence[Pool], sharing: Sharing, peer: str) -> "Standing":
        scaled, held = sharing.scale_all(unscaled, peer), dict[str, int]()
        for pool in unscaled:
            own = without_batch(units_of(pool.own))
            add_into(held, {name: own[name] for name in own if not (pool.is_idle and name in IDLE_FLOOR)})
        overuse = zip(unscaled, sharing.overuse(unscaled, peer), strict=True)
        return cls(
            {(pool.key, name): amount for pool in scaled for name, amount in pool.resources.items()},
            {(pool.key, name): amount for pool, amounts in overuse for name, amount in amounts.items()},
            held,
        )


class OfferChange(NamedTuple):
    peer: str
    pool: PoolKey
    resource: str
    old: Quantity
    new: Quantity


class Excess(NamedTuple):
    peer: str
    pool: PoolKey | None
    """None for pods on nodes that are no longer in a pool."""
    resource: str
    amount: Quantity


def compared(
    before: Mapping[str, Standing], after: Mapping[str, Standing]
) -> tuple[list[OfferChange], list[Excess]]:
    """Both are by peer."""
    return (
        [each for peer, old in before.items() for each in _changes(peer, old, after[peer])],
        [each for peer, old in before.items() for each in _excesses(peer, old, after[peer])],
    )


def _changes(peer: str, old: Standing, new: Standing) -> Iterator[OfferChange]:
    for key in {**old.offer, **new.offer}:
        if (before := old.offer.get(key, _ZERO)) != (after := new.offer.get(key, _ZERO)):
            yield OfferChange(peer, *key, before, after)


def _excesses(peer: str, old: Standing, new: Standing) -> Iterator[Excess]:
    yield from (Excess(peer, *key, amount) for key, amount in new.overuse.items())
    for name, units in old.held.items():
        if (outside := units - new.held.get(name, 0)) > 0 and any(key[1] == name for key in old.offer):
            yield Excess(peer, None, name, quantity_of(name, outside))
