"""A reason to evict, as data: what is measured, between which bounds, and whom it may take."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from resourcereader.model.resources import MEMORY


class Measure(Enum):
    """What a rule's band is a percentage of."""

    WATERMARK = auto()
    """The node's sustained usage, of allocatable."""
    USAGE = auto()
    """The node's usage, of capacity."""
    REQUESTS = auto()
    """The requests for a revocable resource, of what the node lends."""
    STARVATION = auto()
    """The CPU that borrowers get, of what they request. Low is bad."""
    STALL = auto()
    """The time in which an owner waits for the resource."""


class Band(NamedTuple):
    """Percentages: eviction starts at one, and aims for the other."""

    start: int
    aim: int


@dataclass(frozen=True, kw_only=True)
class EvictionRule:
    name: str
    resource: str
    measure: Measure
    band: Band
    up_to_priority: int | None = None
    """If set, the rule takes pods up to this priority that have consented. Otherwise it takes borrowers."""
    only_best_effort: bool = False
    requested: str = ""
    """The resource whose requests are counted, if the rule counts requests and not usage."""
    after_withdrawal: bool = False
    """Whether the loan must be withdrawn before anybody goes."""
    loan_ceiling: int | None = None
    """The percentage of capacity at which a fully used loan would set the rule off."""

    @property
    def is_urgent(self) -> bool:
        """The node is running out of memory, which cannot be shared out as CPU can."""
        return self.resource == MEMORY and not self.requested
