"""The offer rules for one resource in one pool. Every amount is a whole number of billionths."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple


class Terms(NamedTuple):
    share: Fraction
    reserve: int
    cap: int | None
    unit: int
    least: int = 0


class Steps(NamedTuple):
    """What is left after each rule."""

    available: int
    reserved: int
    shared: int
    divided: int
    floored: int
    capped: int
    rounded: int
    offer: int


def apply_terms(available: int, own: int, terms: Terms, part: int | None = None) -> Steps:
    """`available` is `free + own`. Under `divide`, the peer's `part` replaces its plain share."""
    reserved = max(0, available - terms.reserve)
    shared = share_of(reserved, terms.share)
    divided = shared if part is None else part
    floored = max(own, divided)
    capped = floored if terms.cap is None else min(floored, terms.cap)
    rounded = capped - capped % terms.unit
    return Steps(available, reserved, shared, divided, floored, capped, rounded, max(rounded, terms.least))


def share_of(amount: int, share: Fraction) -> int:
    return amount * share.numerator // share.denominator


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
    part by using it. The fractions add up to 1 at most.
    """
    whole = max(0, free + sum(own.values()) - reserve)
    parts = _Parts(whole, fractions)
    holders = {peer: parts.get(peer, 0) for peer, held in own.items() if held}
    growing = [peer for peer, part in holders.items() if part > own[peer]]
    if len(growing) == len(holders):
        return parts
    of_the_others = sum(share_of(whole, fraction) for fraction in fractions.values()) - sum(holders.values())
    while True:
        wanted = of_the_others + sum(holders[peer] for peer in growing)
        room = free + sum(own[peer] for peer in growing)
        if wanted <= room:
            return parts
        # A peer whose scaled part falls under its own pods takes nothing from `free`.
        still_growing = [peer for peer in growing if holders[peer] * room >= own[peer] * wanted]
        if len(still_growing) == len(growing):
            return _Parts(whole, fractions, room, wanted)
        growing = still_growing
