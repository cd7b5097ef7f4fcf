"""The metrics of offers and their sources. No label takes its value from a caller."""

from collections.abc import Iterator

from prometheus_client import Metric

from resourcereader.accounting.snapshot_feed import SnapshotFeed
from resourcereader.model.offers import Offer
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.runtime.metrics import family, file_metrics
from resourcereader_clients.readers.assembly import Chain
from resourcereader_server.offers.offer_book import OfferBook


def offer_metrics(chain: Chain, book: OfferBook) -> Iterator[Metric]:
    offer = book.anonymous.answer
    amounts = [
        (pool.name, pool.prefix, resource, quantity.value)
        for pool in (offer.pools if isinstance(offer, Offer) else ())
        for resource, quantity in pool.resources.items()
    ]
    marked = chain.monitor.reports.census().items()
    yield family("offer", "What a peer with no pods is offered.", ["pool", "prefix", "resource"], amounts)
    yield family("peers", "Cluster ids that are remembered.", [], [(len(book),)])
    yield family("agents", "Nodes that should have an agent, by its state.", ["state"], marked)
    reclaimed = {
        "node": sum(RECLAIMED_LABEL in node.labels for node in chain.monitor.reports.nodes.values()),
        "peer": len(chain.reader.sharing.reclaimed),
    }
    yield family("reclaimed", "Nodes and peers that are reclaimed.", ["kind"], reclaimed.items())
    yield family(
        "waiting_pods",
        "Owners' unschedulable pods, under reserveForPending.",
        [],
        [(len(chain.feed.waiting) if chain.feed else 0,)],
    )
    yield from chain_metrics(chain)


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
