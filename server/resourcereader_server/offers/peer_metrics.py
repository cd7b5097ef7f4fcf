"""The metrics by peer and by pool. Only the policy and the pods name a peer, so no caller can add a label."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from prometheus_client import Metric

from resourcereader.concurrency.tasks import in_thread
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.resources import BATCH_CPU, CPU, units_of
from resourcereader.runtime.metrics import family
from resourcereader_clients.fleet.moment import Moment
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.rpc.chain_hops import IN_BACKGROUND
from resourcereader_server.offers.meter import Meter

MAX_SERIES = 20_000
"""Of each metric. Peers with pods come first."""
_LABELS = ("peer", "pool", "resource")

_Figures = dict[tuple[str, ...], float]


@dataclass
class _Reading:
    capacities: _Figures = field(default_factory=dict)
    free: _Figures = field(default_factory=dict)
    offer: _Figures = field(default_factory=dict)
    held: _Figures = field(default_factory=dict)
    overuse: _Figures = field(default_factory=dict)
    peers_left_out: int = 0


class PeerMetrics:
    """Worked out at a scrape, if anything has changed since the last."""

    def __init__(self, chain: Chain) -> None:
        self._chain = chain
        self._meter = Meter(chain.monitor)
        self._reading = _Reading()
        self._is_current = False
        chain.reader.register(lambda _: setattr(self, "_is_current", False))

    async def collect(self) -> list[Metric]:
        """Call it once at a time."""
        IN_BACKGROUND.set(True)
        if not self._is_current:
            self._is_current, self._reading = True, _Reading()
            with suppress(ResourceReaderError):
                self._reading = await self._read()
        seconds: _Figures = {(peer, *item): figure for peer, item, figure in self._meter.readings()}
        return await in_thread(lambda: _families(self._reading, seconds))

    async def _read(self) -> _Reading:
        moment, reading = await Moment.of(self._chain), _Reading()
        for pool in moment.offer.pools:
            reading.capacities[pool.name or pool.prefix, "idle" if pool.is_idle else "firm"] = 1
            _put(reading.free, (pool.name or pool.prefix,), units_of(pool.resources))
        for peer in moment.peers:
            if len(reading.offer) >= MAX_SERIES:
                reading.peers_left_out += 1
                continue
            pools, sharing = await moment.pools_of(peer), moment.sharing
            for pool, scaled, over in zip(
                pools, sharing.scale_all(pools, peer), sharing.overuse(pools, peer), strict=True
            ):
                labels, offered = (peer, pool.name or pool.prefix), units_of(scaled.resources)
                _put(reading.offer, labels, offered)
                _put(reading.held, labels, {**dict.fromkeys(offered, 0), **moment.held(pool, peer)})
                _put(reading.overuse, labels, units_of(over))
        return reading


def _put(figures: _Figures, labels: tuple[str, ...], amounts: Mapping[str, int]) -> None:
    for name, units in amounts.items():
        figures[*labels, name] = units


def _rows(figures: _Figures) -> Iterable[tuple[object, ...]]:
    """In cores, for a loan too."""
    rows = islice(figures.items(), MAX_SERIES)
    return ((*labels, units / 1000 if labels[-1] in (CPU, BATCH_CPU) else units) for labels, units in rows)


def _families(reading: _Reading, seconds: _Figures) -> list[Metric]:
    # From 0, or Prometheus would miss the first rise.
    seconds = seconds | {labels: 0 for labels in reading.held if labels not in seconds}
    left_out = [(reading.peers_left_out,)]
    return [
        family(
            "pool_info", "1 for each pool.", ["pool", "capacity"], [(*key, 1) for key in reading.capacities]
        ),
        family("pool_free", "What is free, before the policy.", ["pool", "resource"], _rows(reading.free)),
        family("peer_offer", "What a peer is offered.", _LABELS, _rows(reading.offer)),
        family("peer_held", "What its pods request.", _LABELS, _rows(reading.held)),
        family("peer_held_seconds_total", "The same, added up over time.", _LABELS, _rows(seconds)),
        family("peer_overuse", "What it holds beyond its entitlement.", _LABELS, _rows(reading.overuse)),
        family("peers_left_out", "Peers past the limit on these metrics.", [], left_out),
    ]
