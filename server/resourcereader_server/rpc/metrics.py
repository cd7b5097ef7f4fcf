"""The server's metrics. No label takes its value from a caller."""

from collections.abc import Iterator

from prometheus_client import Metric

from resourcereader.accounting.snapshot_feed import SnapshotFeed
from resourcereader.model.offers import Offer
from resourcereader.runtime.metrics import family, file_metrics, informer_metrics
from resourcereader_clients.readers.chain import Chain
from resourcereader_server.offers.announcer import Announcer
from resourcereader_server.offers.offer_book import OfferBook
from resourcereader_server.rpc.readiness import Readiness
from resourcereader_server.rpc.service import ReaderService


def server_metrics(
    chain: Chain, book: OfferBook, announcer: Announcer, service: ReaderService, readiness: Readiness
) -> Iterator[Metric]:
    calls = [(*labels, count) for labels, count in service.calls.items()]
    offer = book.anonymous.answer
    amounts = [
        (pool.name, pool.prefix, resource, quantity.value)
        for pool in (offer.pools if isinstance(offer, Offer) else ())
        for resource, quantity in pool.resources.items()
    ]
    yield family("ready", "1 while offers are served.", [], [(readiness.last_reason is None,)])
    yield family("offer", "What a peer with no pods is offered.", ["pool", "prefix", "resource"], amounts)
    yield family("calls_total", "Finished RPCs.", ["method", "status"], calls)
    yield family("notifications_total", "Messages sent on streams.", [], [(service.notifications,)])
    yield family("streams", "Open streams.", [], [(len(announcer),)])
    yield family("peers", "Cluster ids that are remembered.", [], [(len(book),)])
    marked = [(state, count) for state, count in chain.monitor.reports.census().items()]
    yield family("agents", "Nodes marked by an agent, by the state of their report.", ["state"], marked)
    yield from chain_metrics(chain)
    yield from informer_metrics(chain.informers)


def chain_metrics(chain: Chain) -> Iterator[Metric]:
    upstreams = [
        (pool.upstream, chain.pools.upstreams.monitor_for(pool).answering)
        for pool in chain.policy.pools
        if pool.upstream
    ]
    yield family("upstream_up", "0 while an upstream does not answer.", ["upstream"], upstreams)
    snapshot = chain.feed.file if isinstance(chain.feed, SnapshotFeed) else None
    yield from file_metrics(
        {role: file for role, file in (("policy", chain.policy_file), ("snapshot", snapshot)) if file}
    )
