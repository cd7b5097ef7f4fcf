"""A policy. These records are the file's format, its JSON Schema, and the values that offers are made from.

To add a key, declare it here, choose its value for a peer in `sharing.py`, apply it in `arithmetic.py`, and
give it a line of `explain` in `steps.py`.
"""

from fractions import Fraction
from itertools import product
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from resourcereader.accounting.pool_matcher import NodePool
from resourcereader.documents.typed.complaints import FieldError
from resourcereader.documents.typed.records import StrictRecord
from resourcereader.documents.typed.selectors import LabelSelector, Tolerations
from resourcereader.model.errors import InputError
from resourcereader.model.offers import PoolKey, pool_key
from resourcereader.policy.schedule import Schedules, open_share
from resourcereader.policy.values import (
    MAX_RESOURCES,
    ClusterId,
    HostPort,
    Limits,
    PoolName,
    Quantities,
    ResourceName,
    Share,
    TlsFiles,
    Weight,
)

MAX_POOLS = 256
MAX_LISTED_PEERS = 1024
EVEN_WEIGHT = 1000
_SWITCHES = ("reserve_for_pending", "skip_scale_down_candidates", "enforce")
_Part = TypeVar("_Part", bound=StrictRecord)


def _about(description: str) -> Meta:
    return Meta(description=description)


_FOR_PENDING = _about("Keep back what owners' unschedulable pods request.")
_SKIP_CANDIDATES = _about("Leave out the nodes that an autoscaler means to remove.")
_ENFORCE = _about("The webhook refuses a peer's pod that would exceed its offer or grant.")
_OF_NODES = ("nodeSelector", "tolerations", "reserveNodes", "reserveForPending", "skipScaleDownCandidates")


class PoolPolicy(StrictRecord, frozen=True):
    """A pool of nodes, unless it is `fixed` or `upstream`. An upstream's name goes to its unnamed pool."""

    name: Annotated[PoolName, _about("The name of the peer's virtual node.")] = ""
    prefix: Annotated[PoolName, _about("Names the virtual node <prefix>-<cluster>.")] = ""
    capacity: Annotated[
        Literal["firm", "idle"], _about("What the scheduler has not given out, or what agents lend.")
    ] = "firm"
    share: Share | None = None
    schedules: Schedules = ()
    reserve: Annotated[Limits, _about("Kept back before the share is taken.")] = {}
    reserve_nodes: Annotated[int, Meta(ge=0, le=5000, description="Keep room to lose so many nodes.")] = 0
    reserve_for_pending: Annotated[bool | None, _FOR_PENDING] = None
    skip_scale_down_candidates: Annotated[bool | None, _SKIP_CANDIDATES] = None
    enforce: Annotated[bool | None, _ENFORCE] = None
    node_selector: LabelSelector = LabelSelector()
    tolerations: Tolerations = ()
    fixed: Annotated[Quantities | None, _about("Offered whatever nodes exist.")] = None
    upstream: Annotated[HostPort, _about("HOST:PORT of a reader whose pools are passed on.")] = ""
    tls: Annotated[TlsFiles | None, _about("TLS to the upstream. Paths are relative to this file.")] = None

    exclusive_keys = (
        ("name", "prefix"),
        ("fixed", "upstream"),
        *product(("fixed", "upstream"), _OF_NODES),
    )

    def __post_init__(self) -> None:
        if self.tls and not self.upstream:
            raise InputError("has tls but no upstream")
        if self.is_idle and self.nodes is None:
            raise FieldError(".capacity", "only a pool of nodes can be idle; an upstream says so of its own")

    @property
    def is_idle(self) -> bool:
        return self.capacity == "idle"

    @property
    def is_dedicated(self) -> bool:
        """Whether it picks out tainted nodes, as a pool of GPUs does."""
        return bool(self.tolerations and self.node_selector.requirements)

    @property
    def takes_any_node(self) -> bool:
        return self.nodes is not None and not self.nodes.selector

    @property
    def rank_as_default(self) -> tuple[bool, ...]:
        """The least goes to a slice or a pod that chooses no pool."""
        return self.is_dedicated, self.is_idle, not self.takes_any_node

    @property
    def nodes(self) -> NodePool | None:
        """What the ledger is to count, if this is a pool of nodes."""
        if self.fixed is not None or self.upstream:
            return None
        return NodePool(
            name=self.name,
            prefix=self.prefix,
            selector=self.node_selector.requirements,
            tolerations=self.tolerations,
            is_idle=self.is_idle,
            spare_nodes=self.reserve_nodes,
            skips_leaving=bool(self.skip_scale_down_candidates),
            minds_waiting=bool(self.reserve_for_pending),
        )

    @property
    def key(self) -> PoolKey:
        return pool_key(self.name, self.prefix)

    @property
    def handles(self) -> set[str]:
        """What a peer's list of pools may call it."""
        return {handle for handle in (self.name, self.prefix, self.upstream) if handle} or {""}


class ResourcePolicy(StrictRecord, frozen=True):
    share: Share | None = None


_ByResource = Annotated[dict[ResourceName, ResourcePolicy], Meta(max_length=MAX_RESOURCES)]


class PeerPolicy(StrictRecord, frozen=True):
    id: Annotated[ClusterId, _about("The peer's cluster id.")]
    share: Share | None = None
    schedules: Schedules = ()
    resources: Annotated[_ByResource, _about("Shares for single resources, which beat the top level's.")] = {}
    weight: Annotated[Weight, _about("Its part under divide.")] = EVEN_WEIGHT
    """In thousandths."""
    pools: (
        Annotated[tuple[str, ...], Meta(max_length=MAX_POOLS, description="The pools that it may use.")]
        | None
    ) = None
    min: Annotated[Limits, _about("Under divide, the least part that it gets in each pool.")] = {}
    max: Annotated[Limits, _about("The most that it is offered in each pool.")] = {}
    total_max: Annotated[Limits, _about("The most that it is offered in all pools together.")] = {}


class Policy(StrictRecord, frozen=True):
    share: Share = Fraction(1)
    resources: Annotated[
        _ByResource,
        _about("Shares for single resources, which beat all others but a peer's or a pool's 0."),
    ] = {}
    schedules: Schedules = ()
    reserve_for_pending: Annotated[bool, _FOR_PENDING] = False
    skip_scale_down_candidates: Annotated[bool, _SKIP_CANDIDATES] = False
    enforce: Annotated[bool, _ENFORCE] = False
    divide: Annotated[bool, _about("Split each pool among the listed peers by weight.")] = False
    unknown_peers: Annotated[Literal["allow", "deny"], _about("Whether unlisted peers get offers.")] = "allow"
    omit_closed_pools: Annotated[
        bool, _about("Leave out the pools that a peer may not use, in place of sending zeros.")
    ] = False
    pools: Annotated[
        tuple[
            Annotated[PoolPolicy, Meta(extra_json_schema={"dependentRequired": {"tls": ["upstream"]}})], ...
        ],
        Meta(max_length=MAX_POOLS, description="A node is in the first firm and the first idle that match."),
    ] = ()
    peers: Annotated[tuple[PeerPolicy, ...], Meta(max_length=MAX_LISTED_PEERS)] = ()
    schema: Annotated[Any, _about("For editors.")] = msgspec.field(default=None, name="$schema")

    @property
    def lists_all_peers(self) -> bool:
        """Whether a peer that is not listed is offered nothing."""
        return self.divide or self.unknown_peers == "deny"

    @property
    def pools_in_force(self) -> tuple[PoolPolicy, ...]:
        """With the top level's switches, where a pool does not set its own."""
        pools = self.pools or (PoolPolicy(),)
        if not (is_on := [name for name in _SWITCHES if getattr(self, name)]):
            return pools
        return tuple(
            replace(pool, **{name: True for name in is_on if getattr(pool, name) is None}) for pool in pools
        )

    def shares_at(self, time: float) -> list[Fraction | None]:
        """Those of the open windows: the top level's, each pool's, and each peer's."""
        lists = (
            self.schedules,
            *(pool.schedules for pool in self.pools),
            *(peer.schedules for peer in self.peers),
        )
        return [open_share(windows, time) for windows in lists]

    def at(self, time: float) -> "Policy":
        """With the shares of that moment."""
        shares = iter(self.shares_at(time))

        def scheduled(part: _Part) -> _Part:
            return part if (share := next(shares)) is None else replace(part, share=share)

        return replace(
            scheduled(self), pools=tuple(map(scheduled, self.pools)), peers=tuple(map(scheduled, self.peers))
        )

    @property
    def node_pools(self) -> list[NodePool]:
        return [nodes for pool in self.pools_in_force if (nodes := pool.nodes)]
