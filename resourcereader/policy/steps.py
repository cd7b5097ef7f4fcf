"""The lines of `explain`: each step from a pool's capacity to a peer's offer, and how it is worded."""

from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from itertools import dropwhile, pairwise

from resourcereader.policy.arithmetic import Steps


class Step(StrEnum):
    """In the order in which they apply."""

    ALLOCATABLE = "allocatable"
    LENT = "lent"
    FIXED = "fixed"
    UPSTREAM = "upstream"
    UNUSABLE = "unusable"
    BATCH_OVERLAP = "batch_overlap"
    HELD_LOCALLY = "held_locally"
    HELD_BY_PEER = "held_by_peer"
    OVERCOMMITTED = "overcommitted"
    OTHER_POOL = "other_pool"
    OWN = "own"
    RESERVE = "reserve"
    RESERVE_NODES = "reserve_nodes"
    RESERVE_FOR_PENDING = "reserve_for_pending"
    SHARE = "share"
    SCHEDULE = "schedule"
    DIVIDE = "divide"
    MIN = "min"
    OWN_FLOOR = "own_floor"
    CAP = "cap"
    EXCLUDED = "excluded"
    ROUNDING = "rounding"
    TOTAL_MAX = "total_max"
    IDLE_FLOOR = "idle_floor"


POLICY_STEPS = frozenset(dropwhile(lambda step: step is not Step.RESERVE, Step))

WORDING: Mapping[str, str] = {
    Step.LENT: "lent by agents",
    Step.UPSTREAM: "offered by {}",
    Step.UNUSABLE: "unusable nodes: {}",
    Step.BATCH_OVERLAP: "already offered as free",
    Step.HELD_LOCALLY: "held by local pods",
    Step.HELD_BY_PEER: "held by {}",
    Step.OVERCOMMITTED: "held beyond what nodes have",
    Step.OTHER_POOL: "left to the nodes' other pool",
    Step.OWN: "own pods of {}",
    Step.RESERVE_NODES: "room to lose the largest nodes",
    Step.RESERVE_FOR_PENDING: "kept for owners' waiting pods",
    Step.SHARE: "share of {}",
    Step.SCHEDULE: "scheduled share of {}",
    Step.MIN: "moved by peers' min",
    Step.TOTAL_MAX: "peer's totalMax",
    Step.DIVIDE: "divided among peers",
    Step.OWN_FLOOR: "raised to cover own pods",
    Step.CAP: "peer's max",
    Step.EXCLUDED: "{}",
    Step.IDLE_FLOOR: "keeps the virtual node Ready",
}
"""The braces take the line's subject. Any other step is shown by its name."""

Entry = tuple[Step, str, int]
"""A step, its subject, and the billionths that it adds."""


def policy_entries(steps: Steps, share: Fraction, *, is_scheduled: bool) -> list[Entry]:
    """One for each rule of `apply_terms`."""
    sharing, other = (Step.SCHEDULE, Step.SHARE) if is_scheduled else (Step.SHARE, Step.SCHEDULE)
    rules = [step for step in Step if step in POLICY_STEPS and step not in (other, Step.EXCLUDED)]
    percent = share * 100
    subjects = {sharing: f"{Decimal(percent.numerator) / percent.denominator:f}%"}
    return [
        (rule, subjects.get(rule, ""), after - before)
        for rule, (before, after) in zip(rules, pairwise(steps), strict=True)
    ]
