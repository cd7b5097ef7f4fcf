"""Splits one resource of one pool among peers. Every amount is a whole number of billionths."""

import math
from collections import ChainMap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction

from resourcereader.policy.arithmetic import share_of


@dataclass(frozen=True, eq=False)
class _Parts(Mapping[str, int]):
    """Worked out when asked, since a large policy has over a million."""

    whole: int
    fractions: Mapping[str, Fraction]
    room: int = 1
    wanted: int = 1

    def __getitem__(self, peer: str) -> int:
        return share_of(self.whole, self.fractions[peer]) * self.room // self.wanted

    def __iter__(self) -> Iterator[str]:
        return iter(self.fractions)

    def __len__(self) -> int:
        return len(self.fractions)


def divide(
    free: int, own: Mapping[str, int], reserve: int, fractions: Mapping[str, Fraction]
) -> Mapping[str, int]:
    """Each peer's fraction of the whole, scaled down until all that exceeds `own` fits in `free`.

    One factor scales the whole parts. Scaling only what is unused of each would let a peer enlarge its
    part by using it. The fractions add up to 1 at most, and `free` may be negative.
    """
    parts = _Parts(_whole(free, own, reserve), fractions)
    if all(parts.get(peer, 0) > held for peer, held in own.items() if held):
        return parts
    return _fitted(parts, max(0, free), own)


def with_minimums(
    free: int,
    own: Mapping[str, int],
    reserve: int,
    fractions: Mapping[str, Fraction],
    least: Mapping[str, int],
) -> Mapping[str, int]:
    """Peers under their `least` are raised to it, and the others split the rest. No more is lent in all."""
    whole, room = _whole(free, own, reserve), max(0, free)
    lent = share_of(whole, sum(fractions.values(), Fraction(0)))
    wanted = {peer: units for peer, units in least.items() if units and peer in fractions}
    asked = sum(wanted.values())
    shares = {peer: Fraction(units, asked) for peer, units in wanted.items()}
    floors = dict(_fitted(_Parts(min(lent, asked), shares), room, own))
    raised: dict[str, int] = {}
    while True:
        others = {peer: fraction for peer, fraction in fractions.items() if peer not in raised}
        rest = (
            math.ceil((lent - sum(raised.values())) / (sum(others.values(), Fraction(0)) or 1))
            if raised
            else whole
        )
        taken = sum(max(0, units - own.get(peer, 0)) for peer, units in raised.items())
        parts = _fitted(_Parts(rest, others), room - taken, own)
        if not (under := {peer: units for peer, units in floors.items() if parts.get(peer, units) < units}):
            return ChainMap(raised, parts)  # type: ignore[arg-type]
        raised |= under


def _whole(free: int, own: Mapping[str, int], reserve: int) -> int:
    return max(0, free + sum(own.values()) - reserve)


def _fitted(parts: _Parts, free: int, own: Mapping[str, int]) -> _Parts:
    holders = {peer: parts.get(peer, 0) for peer, held in own.items() if held}
    growing = [peer for peer, part in holders.items() if part > own[peer]]
    of_the_others = sum(share_of(parts.whole, each) for each in parts.fractions.values()) - sum(
        holders.values()
    )
    while True:
        wanted = of_the_others + sum(holders[peer] for peer in growing)
        room = free + sum(own[peer] for peer in growing)
        if wanted <= room:
            return parts
        # A peer whose scaled part falls under its own pods takes nothing from `free`.
        still_growing = [peer for peer in growing if holders[peer] * room >= own[peer] * wanted]
        if len(still_growing) == len(growing):
            return _Parts(parts.whole, parts.fractions, room, wanted)
        growing = still_growing
