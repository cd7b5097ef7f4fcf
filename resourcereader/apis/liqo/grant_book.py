"""The reservations of one class, and what they leave."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from resourcereader.apis.liqo.objects import Slice
from resourcereader.apis.liqo.terms import PeerTerms, PoolTerms
from resourcereader.model.resources import Amounts, add_into, is_device


class GrantBook:
    """Another class's grant reserves nothing, as Liqo's own grants anything. But its pods are not ours."""

    def __init__(self, class_name: str, slices: Iterable[Slice], terms: Mapping[str, PeerTerms]) -> None:
        """`terms` covers every peer with a slice of this class. Those of one age keep their order."""
        self.terms = terms
        self.slices: dict[str, Slice] = {}
        """By UID, oldest first."""
        self._granted: defaultdict[str, defaultdict[str, dict[str, int]]] = defaultdict(
            lambda: defaultdict(dict)
        )
        """By pool, then by peer."""
        self._elsewhere: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for each in sorted(slices, key=lambda each: each.created):
            if each.class_name == class_name:
                self.put(replace(each, grant=None) if each.granted_by_liqo else each)
            elif each.grant and not each.is_impostor:
                add_into(self._elsewhere[each.peer], each.grant.amounts)

    def put(self, latest: Slice) -> None:
        for each, sign in ((self.slices.get(latest.uid), -1), (latest, 1)):
            if each and each.grant and (pool := self.pool_holding(each)):
                add_into(self._granted[pool.tag][each.peer], each.grant.amounts, sign)
        self.slices[latest.uid] = latest

    def pool_holding(self, held: Slice) -> PoolTerms | None:
        """A grant from a pool that has been renamed or removed still counts, where the slice would go now.

        But what was granted as a loan is no claim on a firm pool.
        """
        terms, grant = self.terms[held.peer], held.grant
        pool = self._tagged(held.peer, grant.pool if grant else None)
        if pool is None and terms.complete:
            alike = [each for each in terms.pools if grant and each.is_idle == grant.is_idle]
            pool = self._chosen(held, alike) or self._default(held, alike)
        return None if pool and grant and grant.is_idle and not pool.is_idle else pool

    def pool_wanted(self, asking: Slice) -> PoolTerms | None:
        """None if there is no such pool, or it may be among those whose state is unknown."""
        terms = self.terms[asking.peer]
        if asking.grant and not terms.complete and self.pool_holding(asking) is None:
            return None
        if asking.chosen_pool is not None:
            return self._chosen(asking, terms.pools)
        return (asking.grant and self.pool_holding(asking)) or self._default(asking, terms.pools)

    def reserved_by_others(self, peer: str, pool: PoolTerms) -> Amounts:
        """What other peers were granted and do not use yet."""
        unused: dict[str, int] = {}
        for other, granted in self._granted[pool.tag].items():
            if other != peer and (theirs := self._tagged(other, pool.tag)):
                used, foreign = theirs.used, self._foreign_use(other, theirs)
                left = {
                    name: units - used.get(name, 0) + foreign.get(name, 0) for name, units in granted.items()
                }
                add_into(unused, {name: max(0, units) for name, units in left.items()})
        return unused

    def granted_to(self, peer: str, pool: PoolTerms) -> Amounts:
        return self._granted[pool.tag].get(peer, {})

    def available(self, peer: str, pool: PoolTerms, besides: Slice | None = None) -> Amounts:
        """The most that one more slice could hold, or with `besides` the most that this one could."""
        others, mine = self.reserved_by_others(peer, pool), self._taken(peer, pool, besides)
        most = {
            name: min(units, pool.room.get(name, 0) - others.get(name, 0))
            for name, units in pool.offer.items()
        }
        if total := dict(self.terms[peer].total_max):
            for each in (each for each in self.terms[peer].pools if each is not pool):
                taken = self._taken(peer, each, besides)
                total = {
                    name: units - max(taken.get(name, 0), each.used.get(name, 0))
                    for name, units in total.items()
                }
        return {
            name: max(0, min(units, total.get(name, units)) - mine.get(name, 0))
            for name, units in most.items()
        }

    def in_use(self, held: Slice, pool: PoolTerms) -> Amounts:
        """What its peer's pods hold beyond its other grants."""
        add_into(used := dict(pool.used), self._taken(held.peer, pool, held), -1)
        return used

    def _taken(self, peer: str, pool: PoolTerms, besides: Slice | None) -> Amounts:
        mine = dict(self.granted_to(peer, pool))
        if besides and besides.grant and self.pool_holding(besides) is pool:
            add_into(mine, besides.grant.amounts, -1)
        add_into(mine, self._foreign_use(peer, pool))
        return mine

    def _foreign_use(self, peer: str, pool: PoolTerms) -> Amounts:
        """The most of the peer's pods here that may run on another class's grant, or a fixed pool's."""
        foreign = dict(self._elsewhere.get(peer, {}))
        for fixed in (each for each in self.terms[peer].pools if each.rules.fixed is not None):
            add_into(foreign, self.granted_to(peer, fixed))
        return {name: min(units, pool.used.get(name, 0)) for name, units in foreign.items()}

    def _tagged(self, peer: str, tag: str | None) -> PoolTerms | None:
        return next((pool for pool in self.terms[peer].pools if pool.tag == tag), None)

    def _chosen(self, asking: Slice, among: Iterable[PoolTerms]) -> PoolTerms | None:
        return next((pool for pool in among if pool.name == asking.chosen_pool), None)

    def _default(self, asking: Slice, among: Sequence[PoolTerms]) -> PoolTerms | None:
        """One that is open to the peer and has what is asked, and then by the policy's rank."""
        asked = [name for name, units in asking.asked.items() if units]
        candidates = [pool for pool in among if pool.open_to_peer] or among
        best = min(
            (pool for pool in candidates if asking.grant or not pool.is_kept_for_others(asked)),
            key=lambda pool: (
                any(is_device(name) and not pool.offer.get(name) for name in asked),
                any(name not in pool.has for name in asked),
                pool.rules.rank_as_default,
                pool.is_idle,
            ),
            default=None,
        )
        return best if best and (self.terms[asking.peer].complete or best.rules.takes_any_node) else None
