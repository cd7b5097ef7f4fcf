"""The reader that sets a policy's node pools, fixed pools and upstreams side by side."""

import asyncio
import logging
from collections.abc import Awaitable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.pool_matcher import PoolMatcher
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.errors import LoopError, ResourceReaderError, UnavailableError
from resourcereader.model.offers import Gap, Notifier, Notifiers, Offer, Pool, PoolKey, pool_label
from resourcereader.policy.model import MAX_POOLS, Policy, PoolPolicy
from resourcereader_clients.readers.upstreams import Upstreams
from resourcereader_clients.rpc.chain_hops import ROUTE

T = TypeVar("T")
log = logging.getLogger(__name__)


class _ClosedLoopError(UnavailableError):
    """The upstream leads back here, so it has nothing to add."""


@dataclass(frozen=True)
class _History:
    """Of one upstream."""

    names: set[PoolKey]
    """The pools that it has passed on."""
    formerly: frozenset[str]
    """The addresses that it took the place of."""


class PoolSet:
    """A source that cannot answer leaves a gap for its own pools. With nothing else left, it raises."""

    def __init__(self, monitor: LocalMonitor, *, max_staleness: float) -> None:
        self._notify = Notifiers()
        self.upstreams = Upstreams(self._notify, max_staleness=max_staleness)
        self._monitor = monitor
        self._entries: Sequence[PoolPolicy] = ()
        self._fixed: dict[PoolKey, Pool] = {}
        self._histories: Mapping[str, _History] = {}
        self._warn = LogOnce(log, rewordings=False)
        monitor.register(self._notify)

    def apply(self, policy: Policy, prepared: PoolMatcher | None = None) -> None:
        self.upstreams.keep(policy.pools)
        addresses = {entry.upstream for entry in policy.pools if entry.upstream}
        # An upstream that comes as another goes may be the same one at a new address.
        gone = frozenset(self._histories.keys() - addresses)
        inherited = set().union(*(self._histories[address].names for address in gone))
        self._histories = {
            address: self._histories.get(address) or _History(set(inherited), gone) for address in addresses
        }
        self._entries = policy.pools_in_force
        self._fixed = {
            entry.key: Pool(name=entry.name, prefix=entry.prefix, resources=entry.fixed)
            for entry in policy.pools
            if entry.fixed is not None
        }
        self._warn.only(())
        self._monitor.regroup(policy.node_pools, prepared)

    def register(self, notifier: Notifier) -> None:
        self._notify.add(notifier)

    async def remove_cluster(self, cluster_id: str) -> None:
        monitors = [self.upstreams.monitor_for(entry) for entry in self._entries if entry.upstream]
        for outcome in await asyncio.gather(
            *(self._outcome(each.remove_cluster(cluster_id)) for each in monitors)
        ):
            if outcome is not None and not isinstance(outcome, _ClosedLoopError):
                raise outcome

    async def read(self, cluster_id: str) -> Offer:
        entries, known, histories = self._entries, dict(self._fixed), self._histories
        local = await self._outcome(self._monitor.read(cluster_id))
        if isinstance(local, Offer):
            known |= {pool.key: pool for pool in local.pools}
        remote = {
            entry.upstream: self._outcome(self.upstreams.monitor_for(entry).read(cluster_id))
            for entry in entries
            if entry.upstream
        }
        answers = dict(zip(remote, await asyncio.gather(*remote.values()), strict=True)) if remote else {}
        answered = [
            (entry, answers.get(entry.upstream) or known.get(entry.key) or local) for entry in entries
        ]
        return self._combined(answered, histories)

    def _combined(
        self,
        answered: Sequence[tuple[PoolPolicy, Pool | Offer | ResourceReaderError]],
        histories: Mapping[str, _History],
    ) -> Offer:
        pools: list[Pool] = []
        gaps: list[Gap] = []
        failures: list[ResourceReaderError] = []
        named = (entry for entry, _ in answered if entry.name or entry.prefix or not entry.upstream)
        taken = {entry.key: entry.upstream for entry in named} if histories else {}
        for entry, answer in answered:
            if isinstance(answer, Pool):
                pools.append(answer)
                continue
            if isinstance(answer, Offer):
                pools += self._passed_on(answer, entry, taken, histories[entry.upstream].names)
                gaps += answer.gaps
            else:
                failures.append(answer)
                gaps.append(_gap(entry, answer, histories))
            if entry.upstream and (not isinstance(answer, Offer) or answer.gaps):
                # A name stays with its upstream through an outage, or the peer would get another's figures.
                taken = dict.fromkeys(histories[entry.upstream].names, entry.upstream) | taken
        if failures and not pools:
            raise failures[0]
        return Offer(tuple(pools), cacheable=not histories, gaps=tuple(gaps))

    def _passed_on(
        self, offer: Offer, entry: PoolPolicy, taken: dict[PoolKey, str], names: set[PoolKey]
    ) -> Iterator[Pool]:
        # Of an upstream's own pools with one name, Liqo would take the last.
        renamed = (
            pool if pool.name or pool.prefix else replace(pool, name=entry.name, prefix=entry.prefix)
            for pool in offer.pools
        )
        for named in {pool.key: pool for pool in renamed}.values():
            if taken.setdefault(named.key, entry.upstream) != entry.upstream:
                which = f"{pool_label(*named.key)} of {entry.upstream}"
                self._warn(f"leaving out the pool {which}: the name is taken", which)
            else:
                if len(names) < MAX_POOLS:
                    names.add(named.key)
                yield replace(named, upstream=entry.upstream)

    async def _outcome(self, call: Awaitable[T]) -> T | ResourceReaderError:
        try:
            return await call
        except LoopError as loop:
            # Every server on the way passes a loop back, and the one at which it closes drops that upstream.
            # A server that answered without it would give different offers to its peers and to the loop.
            if loop.closes_at in ROUTE.get()[:-1]:
                raise
            self._warn(f"{loop}; leaving that upstream out", str(loop))
            return _ClosedLoopError(str(loop))
        except ResourceReaderError as error:
            return error


def _gap(entry: PoolPolicy, failure: ResourceReaderError, histories: Mapping[str, _History]) -> Gap:
    if not entry.upstream:
        return Gap(reason=str(failure), key=entry.key)
    return Gap(reason=str(failure), upstream=entry.upstream, formerly=histories[entry.upstream].formerly)
