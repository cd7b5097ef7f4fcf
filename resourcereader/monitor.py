"""The reader for this cluster's own nodes."""

from collections.abc import Iterable

from resourcereader.changes import Change
from resourcereader.errors import UnavailableError
from resourcereader.ledger import Ledger, Movement
from resourcereader.reader import ALL_CLUSTERS, Notifier, Notifiers, Offer, Pool
from resourcereader.records import NodeRecord, PodRecord
from resourcereader.resources import CPU, MEMORY, PODS, add_into, quantities_of

STILL_READING = "the cluster's nodes and pods have not been read yet"
# With no node to name them, these still have to reach the peer as 0.
_ALWAYS_NAMED = (CPU, MEMORY, PODS)


class LocalMonitor:
    """Offers `free + own`. It is unavailable until a feed has filled it."""

    def __init__(self) -> None:
        self._ledger = Ledger()
        self._notify = Notifiers()
        self._unknown_because: str | None = STILL_READING

    async def read(self, cluster_id: str) -> Offer:
        if self._unknown_because is not None:
            raise UnavailableError(self._unknown_because)
        totals = self._ledger.totals
        own = totals.own.get(cluster_id, {})
        amounts = dict(totals.free)
        add_into(amounts, own)
        named = dict.fromkeys(totals.named or _ALWAYS_NAMED, 0)
        return Offer((Pool(resources=quantities_of(named | amounts), own=quantities_of(own)),))

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        """Nothing is cached by peer, and the accounts follow pods alone."""

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> None:
        self._announce(self._ledger.apply_nodes(changes))

    def apply_pods(self, changes: Iterable[Change[PodRecord]]) -> None:
        self._announce(self._ledger.apply_pods(changes))

    def set_unknown(self, because: str | None) -> None:
        """Says why the ledger cannot be trusted, or with None that it can."""
        if because != self._unknown_because:
            self._unknown_because = because
            self._notify(ALL_CLUSTERS)

    def _announce(self, moved: Movement) -> None:
        if moved.everyone:
            self._notify(ALL_CLUSTERS)
        for peer in moved.peers:
            self._notify(peer)
