"""All pools, peers and nodes at one look. A server sends it as JSON, so a new field needs a default."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from resourcereader.model.offers import pool_label
from resourcereader.model.resources import Amounts, add_into

Units = dict[str, int]
"""Amounts, in a type that can be decoded."""
UNKNOWN = "Unknown"
"""The state of an agent that nobody here would hear."""


def total_of(parts: Iterable[Amounts]) -> Units:
    total: Units = {}
    for part in parts:
        add_into(total, part)
    return total


class PoolRow(Struct, frozen=True, omit_defaults=True, kw_only=True):
    name: str
    prefix: str
    kind: Literal["firm", "idle", "fixed", "upstream"]
    nodes: int = 0
    usable_nodes: int = 0
    free: Units = {}
    """Before the policy. Of a fixed or upstream pool, all that it has."""
    held: Units = {}
    """By peers."""

    @property
    def label(self) -> str:
        return pool_label(self.name, self.prefix)


class Holding(Struct, frozen=True, omit_defaults=True, kw_only=True):
    """One peer in one pool."""

    name: str
    prefix: str
    offered: Units = {}
    held: Units = {}
    over: Units = {}
    granted: Units = {}
    closed_because: str = ""

    @property
    def label(self) -> str:
        return pool_label(self.name, self.prefix)


class PeerRow(Struct, frozen=True, omit_defaults=True, kw_only=True):
    id: str
    """Empty for any peer that is not listed and has no pods."""
    is_listed: bool = False
    is_reclaimed: bool = False
    pools: list[Holding] = []
    outside: Units = {}
    """What its pods hold on nodes that are in no pool."""
    granted: Units = {}
    """By all its ResourceSlices, of any class."""

    @property
    def open_pools(self) -> list[Holding]:
        """With the closed ones in which it still has something, or else one to show why all are closed."""
        return [
            each for each in self.pools if each.held or each.granted or not each.closed_because
        ] or self.pools[:1]

    @property
    def granted_outside(self) -> Units:
        add_into(rest := dict(self.granted), total_of(each.granted for each in self.pools), -1)
        return rest

    @property
    def offered(self) -> Units:
        named = {name: 0 for pool in self.pools for name in pool.offered}
        return named | total_of(pool.offered for pool in self.pools)

    @property
    def held(self) -> Units:
        return total_of([self.outside, *(pool.held for pool in self.pools)])

    @property
    def over(self) -> Units:
        return total_of(pool.over for pool in self.pools)


class NodeRow(Struct, frozen=True, omit_defaults=True, kw_only=True, gc=False):
    """Its amounts are of CPU and memory alone, and a loan's go by those names too."""

    name: str
    pools: list[str] = []
    is_ready: bool = True
    unusable: str = ""
    """Why no pool offers it."""
    allocatable: Units = {}
    owners: Units = {}
    """What local pods request."""
    firm: Units = {}
    """What peers' pods request of the same."""
    loan: Units = {}
    borrowed: Units = {}
    borrowers: int = 0
    peers: list[str] = []
    is_marked: bool = False
    """An agent has put a loan in its status."""
    agent: str = ""
    """Its state. Empty where no agent is expected."""
    reason: str = ""


class Survey(Struct, frozen=True, omit_defaults=True, kw_only=True):
    pools: list[PoolRow] = []
    peers: list[PeerRow] = []
    nodes: list[NodeRow] = []
    unknown: list[str] = []
    """The pools that are left out, each with the reason."""
    out_of_touch: str = ""
    """Why the figures may be old."""
    policy_text: str = ""
    """What the server's file holds."""
    policy_refusal: str = ""
    """Why that is not in force."""
