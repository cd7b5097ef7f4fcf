"""The protocol that readers share, so that they chain, and the values that pass through it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from resourcereader.model.errors import InputError
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import Amounts

ALL_CLUSTERS = ""
MAX_CLUSTER_ID_BYTES = 253
DEFAULT_MAX_STALENESS = 300.0

Notifier = Callable[[str], None]
"""Told the id whose offer may have changed, or `ALL_CLUSTERS`. It must neither block nor raise."""

PoolKey = tuple[str, str]


def pool_key(name: str, prefix: str) -> PoolKey:
    """Equal for pools that would become the same virtual node."""
    return (name, "") if name else ("", prefix)


def pool_label(name: str, prefix: str) -> str:
    return name or (f"{prefix}-*" if prefix else "(default)")


class Size(NamedTuple):
    """The allocatable of a pool's nodes."""

    standing: Amounts = {}
    """Of those that are ready, not cordoned, and tolerated."""
    offered: Amounts = {}
    """Without those that are left out."""
    not_shared: Amounts = {}
    """Without those, too, that a firm pool has counted."""
    spare: Amounts = {}
    """Of the largest, which `reserveNodes` keeps back."""


@dataclass(frozen=True, slots=True, eq=False)
class Stock:
    """A pool of nodes as all peers share it, which is what dividing it takes."""

    free: Amounts
    own: Mapping[str, Amounts]
    """By peer."""
    size: Size = field(default_factory=Size)
    waiting: Amounts = field(default_factory=dict)
    """What owners' unschedulable pods ask of it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Pool:
    """What one peer may use in one pool. Treat the mappings as read-only: readers share them."""

    resources: Mapping[str, Quantity]
    name: str = ""
    prefix: str = ""
    own: Mapping[str, Quantity] = field(default_factory=dict, compare=False)
    """The part of `resources` that the peer's pods hold already. Only chained servers are sent it."""
    is_idle: bool = field(default=False, compare=False, repr=False)
    """Its CPU and memory are a loan, which can be taken back. Only chained servers are sent this too."""
    upstream: str = field(default="", compare=False, repr=False)
    """The address of the reader that the pool was passed on from."""
    stock: Stock | None = field(default=None, compare=False, repr=False)

    @property
    def key(self) -> PoolKey:
        return pool_key(self.name, self.prefix)


@dataclass(frozen=True, slots=True, kw_only=True)
class Gap:
    """What an offer leaves out because its state is unknown: one pool, or any from one upstream."""

    reason: str
    key: PoolKey | None = None
    upstream: str = ""
    formerly: frozenset[str] = frozenset()
    """The addresses that this upstream took the place of."""

    def covers(self, pool: Pool) -> bool:
        return pool.key == self.key if self.key else pool.upstream in (self.upstream, *self.formerly)

    def __str__(self) -> str:
        return f"{pool_label(*self.key) if self.key else self.upstream}: {self.reason}"


@dataclass(frozen=True, slots=True)
class Offer:
    pools: tuple[Pool, ...]
    cacheable: bool = field(default=True, compare=False, kw_only=True)
    """False if the offer can change without a notification."""
    gaps: tuple[Gap, ...] = field(default=(), compare=False, kw_only=True)


class ResourceReader(Protocol):
    """A source of offers. All calls come from one event loop."""

    async def read(self, cluster_id: str) -> Offer:
        """The peer's offer now. Raises `UnavailableError` rather than guess."""

    def register(self, notifier: Notifier) -> None:
        """Calls `notifier` after an offer changes, becomes known or stops being known.

        A call may be needless, and one call may cover several changes. None is made on registering.
        """

    async def remove_cluster(self, cluster_id: str) -> None:
        """Forgets what is cached for the peer. Idempotent. Its pods count for as long as they exist."""


class Notifiers:
    """The `register` half of a reader."""

    def __init__(self) -> None:
        self._notifiers: list[Notifier] = []

    def add(self, notifier: Notifier) -> None:
        self._notifiers.append(notifier)

    def __call__(self, cluster_id: str) -> None:
        for notifier in self._notifiers:
            notifier(cluster_id)


def check_cluster_id(cluster_id: str) -> str:
    try:
        size = len(cluster_id.encode())
    except UnicodeEncodeError:
        raise InputError("the cluster id is not valid Unicode") from None
    if size > MAX_CLUSTER_ID_BYTES:
        raise InputError(f"the cluster id has {size} bytes; the limit is {MAX_CLUSTER_ID_BYTES}")
    return cluster_id
