"""Puts together the readers that a command's flags and policy file ask for.

feed --> local monitor --+
          fixed pools ---+--> pool set --> scaler
            upstreams ---+
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

from msgspec.structs import replace

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.pool_matcher import PoolMatcher
from resourcereader.accounting.snapshot_feed import SnapshotFeed
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.advice.advisor import Advisor
from resourcereader.concurrency.tasks import in_thread, running
from resourcereader.documents.files import naming_file
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.model.offers import DEFAULT_MAX_STALENESS
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.file import read_policy
from resourcereader.policy.model import Policy, PoolPolicy
from resourcereader.policy.scaler import Scaler
from resourcereader_clients.readers.pool_set import PoolSet

log = logging.getLogger(__name__)

_POLL_SECONDS = 0.02


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    cluster: ClusterLocation = field(default_factory=ClusterLocation)
    snapshot: str | None = None
    upstream: Address | None = None
    upstream_tls: Tls | None = None
    policy: str | None = None
    share: Fraction | None = None
    max_staleness: float = DEFAULT_MAX_STALENESS
    list_only: bool = False
    extent: Literal["requests", "offers", "fit"] = "fit"
    """How much of a cluster to read; see `ClusterFeed`."""
    at: float | None = None
    """The time for which schedules are read, if not the present."""

    @property
    def names_a_cluster(self) -> bool:
        return bool(self.snapshot or self.cluster.is_named)


class Chain:
    """The local monitor, the pools and the scaler, joined. `reader` is the end that gives offers."""

    def __init__(
        self, settings: ChainSettings, policy: Policy, policy_file: WatchedFile[Policy] | None
    ) -> None:
        self.policy_file = policy_file
        self._settings = settings
        self.monitor = monitor = LocalMonitor()
        self.pools = PoolSet(monitor, max_staleness=settings.max_staleness)
        self.reader = Scaler(self.pools)
        self.advisor = Advisor(
            monitor, self.pools, self.reader, lambda: self.feed.surroundings if self.feed else Surroundings()
        )
        self.feed: ClusterFeed | SnapshotFeed | None = None
        if settings.snapshot:
            self.feed = SnapshotFeed(monitor, settings.snapshot)
        elif settings.names_a_cluster or self._with_flags(policy).node_pools:
            self.feed = ClusterFeed(
                monitor,
                settings.cluster,
                max_staleness=settings.max_staleness,
                on_reclaims=self.reader.set_reclaimed,
                extent=settings.extent,
            )
        self.apply(policy)

    @property
    def policy(self) -> Policy:
        return self.reader.sharing.policy

    @property
    def informers(self) -> Sequence[Informer[Any]]:
        return self.feed.informers if isinstance(self.feed, ClusterFeed) else ()

    @property
    def all_informers(self) -> Sequence[Informer[Any]]:
        """With those whose outage stops no offer."""
        around = self.feed.around if isinstance(self.feed, ClusterFeed) else None
        return (*self.informers, *(around.informers if around else ()))

    @property
    def holders(self) -> set[str]:
        """The peers that have pods in some pool."""
        return {peer for totals in self.monitor.totals().values() for peer in totals.own}

    async def reload(self, written: Policy) -> None:
        """Matches the nodes in a thread first, so that the change itself is one short step."""
        nodes = list(self.monitor.reports.nodes.values())

        def prepare() -> PoolMatcher:
            matcher = PoolMatcher(self._with_flags(written).node_pools)
            matcher.prepare(nodes)
            return matcher

        self.apply(written, await in_thread(prepare))

    def apply(self, written: Policy, prepared: PoolMatcher | None = None) -> None:
        """Changes nothing if it raises."""
        policy = self._with_flags(written)
        with naming_file(self._settings.policy or "--upstream"):
            if policy.node_pools and self.feed is None:
                raise InputError(
                    "pools: has a pool of nodes, but no cluster is being read; restart to add one"
                )
            self.pools.apply(policy, prepared)
        self.reader.apply(policy, self._settings.at)
        if self.feed:
            self.feed.waiting.forget_nodes()
        if isinstance(self.feed, ClusterFeed) and any(pool.minds_waiting for pool in policy.node_pools):
            self.feed.watch_unbound_pods()
        for doubt in doubts_about(written):
            log.warning("%s: %s", self._settings.policy or "policy", doubt)

    async def until_read(self, timeout: float) -> None:
        """Fixed pools would answer at once, without the nodes.

        A list may take as long as it likes, so long as it does not fail for `timeout` seconds.
        """
        while self.feed and (reason := self.monitor.unknown_because or self._still_unread()):
            failing = (each for each in self.informers if each.is_out_for(timeout))
            if any(not (isinstance(each, OptionalInformer) and each.is_refused) for each in failing):
                raise UnavailableError(reason)
            await asyncio.sleep(_POLL_SECONDS)
        if self.feed:
            await self.feed.waiting.settled()

    def _still_unread(self) -> str | None:
        unread = (each for each in self.informers if not (each.synced or each.is_absent))
        return next((each.outage.cause if each.outage else each.name for each in unread), None)

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """The reader fills in the background. A failure that retrying cannot mend is raised in the block."""
        jobs = [self.pools.upstreams.run(), self.reader.follow_schedules()]
        if isinstance(self.feed, ClusterFeed):
            jobs.append(self.feed.run(list_only=self._settings.list_only))
        elif self.feed:
            jobs.append(self.feed.run())
        if self.policy_file:
            jobs.append(self.policy_file.follow(self.reload))
        async with running(*jobs):
            yield

    def _with_flags(self, policy: Policy) -> Policy:
        settings = self._settings
        if settings.share is not None:
            policy = replace(policy, share=settings.share)
        if settings.upstream is None:
            return policy
        flag = PoolPolicy(upstream=str(settings.upstream), tls=settings.upstream_tls)
        if all(pool.upstream != flag.upstream for pool in policy.pools):
            local = policy.pools_in_force if settings.names_a_cluster else policy.pools
            return replace(policy, pools=(*local, flag))
        pools = (
            replace(pool, tls=flag.tls or pool.tls) if pool.upstream == flag.upstream else pool
            for pool in policy.pools
        )
        return replace(policy, pools=tuple(pools))


@asynccontextmanager
async def open_chain(settings: ChainSettings, policy: Policy | None = None) -> AsyncIterator[Chain]:
    """`policy` stands in for a file."""
    policy_file = WatchedFile(settings.policy, read_policy) if settings.policy else None
    chain = Chain(settings, await policy_file.load() if policy_file else policy or Policy(), policy_file)
    async with chain.running():
        yield chain
