"""The offer rules for one resource. Every amount is a whole number of billionths."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple


class Reserves(NamedTuple):
    written: int = 0
    for_lost_nodes: int = 0
    for_waiting_pods: int = 0


class Terms(NamedTuple):
    share: Fraction
    reserves: Reserves
    cap: int | None
    unit: int
    least: int = 0


class Part(NamedTuple):
    """A peer's, under `divide`."""

    by_weight: int
    with_minimums: int


class Steps(NamedTuple):
    """What is left after each rule."""

    available: int
    after_reserve: int
    after_lost_nodes: int
    reserved: int
    shared: int
    by_weight: int
    divided: int
    floored: int
    capped: int
    rounded: int
    within_total: int
    offer: int

    def overuse(self, own: int) -> int:
        """What the peer holds beyond what it would be offered if nothing covered its pods."""
        return max(0, own - min(self.divided, self.within_total))


def apply_terms(available: int, own: int, terms: Terms, part: Part | None = None) -> Steps:
    """`available` is `free + own`. Under `divide`, the peer's `part` replaces its plain share."""
    after_reserve = max(0, available - terms.reserves.written)
    after_lost_nodes = max(0, after_reserve - terms.reserves.for_lost_nodes)
    reserved = max(0, after_lost_nodes - terms.reserves.for_waiting_pods)
    shared = share_of(reserved, terms.share)
    by_weight, divided = part or (shared, shared)
    floored = max(own, divided)
    capped = floored if terms.cap is None else min(floored, terms.cap)
    rounded = capped - capped % terms.unit
    before = (
        available,
        after_reserve,
        after_lost_nodes,
        reserved,
        shared,
        by_weight,
        divided,
        floored,
        capped,
    )
    return Steps(*before, rounded, rounded, max(rounded, terms.least))


def share_of(amount: int, share: Fraction) -> int:
    return amount * share.numerator // share.denominator


def within_total(offers: Sequence[int], held: Sequence[int], total: int) -> list[int]:
    """In whole units. What is held is covered first, and the rest is cut in proportion."""
    if sum(offers) <= total:
        return list(offers)
    held = list(map(min, held, offers))
    if sum(held) >= total:
        return _apportioned(total, held)
    more = _apportioned(total - sum(held), [offer - own for offer, own in zip(offers, held, strict=True)])
    return [own + extra for own, extra in zip(held, more, strict=True)]


def _apportioned(total: int, weights: Sequence[int]) -> list[int]:
    """By D'Hondt's method, in which a smaller total raises no part."""
    whole = sum(weights) or 1
    parts = [total * weight // whole for weight in weights]
    for _ in range(total - sum(parts)):
        parts[max(range(len(parts)), key=lambda at: weights[at] / (parts[at] + 1))] += 1
    return parts
