"""The offer rules for one resource in one pool. Every amount is a whole number of billionths."""

from collections.abc import Mapping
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


def divide(
    free: int, own: Mapping[str, int], reserve: int, fractions: Mapping[str, Fraction]
) -> Mapping[str, int]:
    """Each peer's fraction of the whole, scaled down until all that exceeds `own` fits in `free`.

    One factor scales the whole parts. Scaling only what is unused of each would let a peer enlarge its
    part by using it.
    """
    whole = max(0, free + sum(own.values()) - reserve)
    parts = {peer: share_of(whole, fraction) for peer, fraction in fractions.items()}
    growing = [peer for peer, part in parts.items() if part > own.get(peer, 0)]
    while True:
        wanted = sum(parts[peer] for peer in growing)
        room = free + sum(own.get(peer, 0) for peer in growing)
        if wanted <= room:
            return parts
        # A peer whose scaled part falls under its own pods takes nothing from `free`.
        still_growing = [peer for peer in growing if parts[peer] * room >= own.get(peer, 0) * wanted]
        if len(still_growing) == len(growing):
            return {peer: part * room // wanted for peer, part in parts.items()}
        growing = still_growing
