"""Puts together the readers that a command's flags ask for."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from fractions import Fraction

from resourcereader.kube.access import ClusterLocation
from resourcereader.kube.feed import ClusterFeed
from resourcereader.monitor import LocalMonitor
from resourcereader.reader import DEFAULT_MAX_STALENESS, ResourceReader
from resourcereader.scaler import Scaler
from resourcereader.snapshot import SnapshotFeed
from resourcereader.tasks import running
from resourcereader_clients.external import ExternalMonitor


@dataclass(frozen=True, kw_only=True)
class ChainSettings:
    cluster: ClusterLocation
    snapshot: str | None = None
    upstream: str | None = None
    share: Fraction = Fraction(1)
    max_staleness: float = DEFAULT_MAX_STALENESS


@dataclass(frozen=True)
class Chain:
    reader: ResourceReader
    feed: ClusterFeed | SnapshotFeed | ExternalMonitor


@asynccontextmanager
async def open_chain(settings: ChainSettings) -> AsyncIterator[Chain]:
    """The reader fills in the background. A failure that retrying cannot mend is raised into the block."""
    async with AsyncExitStack() as stack:
        provider: ResourceReader
        feed: ClusterFeed | SnapshotFeed | ExternalMonitor
        if settings.upstream:
            provider = feed = await stack.enter_async_context(
                ExternalMonitor(settings.upstream, max_staleness=settings.max_staleness)
            )
        elif settings.snapshot:
            provider = LocalMonitor()
            feed = SnapshotFeed(provider, settings.snapshot)
        else:
            provider = LocalMonitor()
            feed = ClusterFeed(provider, settings.cluster, max_staleness=settings.max_staleness)
        await stack.enter_async_context(running(feed.run()))
        yield Chain(Scaler(provider, settings.share), feed)
