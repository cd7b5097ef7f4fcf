"""Counts replicas under the rules that they have against each other, which tie nodes and pools together.

The scheduler places them one by one. A count is exact only where no choice of nodes could change it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from resourcereader.advice.placement.rules import AFFINITY, ANTI_AFFINITY, SPREAD
from resourcereader.advice.placement.scene import Limits, Skew

Rooms = Mapping[str, int]
"""By node, without zeros."""
_Groups = Mapping[str, Hashable]
"""By node. A group takes one replica, and a node in none takes all that it has room for."""

_SEVERAL_SPREADS = "the order in which the scheduler fills the domains of several spread constraints"
_CROSSING = "the order in which the scheduler fills topology keys that cut across each other"


class Count(NamedTuple):
    total: int
    most: Sequence[int]
    """For each pool, the most that could land there."""
    rule: str
    """The one that lowered the total last. Empty if none did."""
    are_pools_apart: bool
    """Whether what one pool takes leaves the others' counts alone."""
    left_to_chance: Sequence[str]


def count_among_replicas(pools: Sequence[Rooms], limits: Limits) -> Count:
    rooms = _summed(pools)
    doubts: list[str] = []
    groups = _groups(rooms, limits, doubts)
    total, most, rule = sum(rooms.values()), [_capacity(each, groups) for each in pools], ""

    def lower(to: int, because: str) -> None:
        nonlocal total, rule
        total, rule = (to, because) if to < total else (total, rule)

    lower(len(rooms) if limits.one_a_node else total, limits.one_a_node)
    lower(_capacity(rooms, groups), ANTI_AFFINITY)
    for domains in limits.exclusive:
        lower(_capacity(rooms, domains), ANTI_AFFINITY)
    if groups and len(set(groups.values())) == len(groups):
        # The usual case, one replica a node, needs no groups from here on.
        rooms, pools, groups = _one_each(rooms, groups), [_one_each(each, groups) for each in pools], {}
    for skew in limits.skews:
        added = _added_under(skew, _by_domain(rooms, skew.domains, groups))
        lower(sum(added.values()), SPREAD)
        for at, each in enumerate(pools):
            own = _by_domain(each, skew.domains, groups)
            most[at] = min(most[at], sum(min(room, added.get(domain, 0)) for domain, room in own.items()))
    if limits.skews[1:] or any(_cuts_across(groups, each.domains) for each in limits.skews):
        doubts.append(_SEVERAL_SPREADS if limits.skews[1:] else _CROSSING)
    if limits.together:
        cells = _by_domain(
            rooms, {node: tuple(each[node] for each in limits.together) for node in rooms}, groups
        )
        lower(max(cells.values(), default=0), AFFINITY)
        if len(set(cells.values())) > 1 or (len(cells) > 1 and (limits.skews or pools[1:])):
            doubts.append("where the first replica lands, since the others must join it")
    for because, count in limits.in_all.items():
        lower(count, because)
    most = [min(each, total) for each in most]
    return Count(total, most, rule, sum(most) == total and not limits.skews, doubts)


def _summed(pools: Sequence[Rooms]) -> Rooms:
    rooms: dict[str, int] = {}
    for each in pools:
        rooms |= {**each, **{node: rooms[node] + each[node] for node in each.keys() & rooms.keys()}}
    return rooms


def _one_each(rooms: Rooms, nodes: _Groups) -> Rooms:
    return {node: 1 if node in nodes else room for node, room in rooms.items()}


def _groups(rooms: Rooms, limits: Limits, doubts: list[str]) -> _Groups:
    """Each node's widest domain. If the others lie within those, they add nothing."""
    own = {node: node for node in rooms} if limits.one_a_node else {}
    if len(limits.exclusive) == 1 and not own:
        return {node: domain for node, domain in limits.exclusive[0].items() if node in rooms}
    keyed = [
        {node: (at, domains[node]) for node in rooms if node in domains}
        for at, domains in enumerate(limits.exclusive)
    ]
    if len(keyed) < 2:
        return {**own, **keyed[0]} if keyed else own
    sizes = Counter(domain for each in keyed for domain in each.values())
    widest = {}
    for node in rooms:
        if domains := [each[node] for each in keyed if node in each]:
            widest[node] = max(domains, key=sizes.__getitem__)
    if any(_cuts_across(each, widest) for each in keyed):
        doubts.append(_CROSSING)
    return {**own, **widest}


def _cuts_across(inner: _Groups, outer: _Groups) -> bool:
    return len({(group, outer.get(node)) for node, group in inner.items()}) > len(set(inner.values()))


def _capacity(rooms: Rooms, groups: _Groups) -> int:
    if not groups:
        return sum(rooms.values())
    return len({groups[node] for node in rooms if node in groups}) + sum(
        room for node, room in rooms.items() if node not in groups
    )


def _by_domain(rooms: Rooms, domains: _Groups, groups: _Groups) -> Mapping[Hashable, int]:
    capacity, seen = defaultdict[Hashable, int](int), set()
    for node, room in rooms.items():
        if node not in groups:
            capacity[domains[node]] += room
        elif (place := (domains[node], groups[node])) not in seen:
            seen.add(place)
            capacity[place[0]] += 1
    return capacity


def _added_under(skew: Skew, rooms: Mapping[Hashable, int]) -> dict[Hashable, int]:
    """No domain can get further ahead than the one that fills up lowest."""
    filled = (count + rooms.get(domain, 0) for domain, count in skew.counts.items())
    low = min(filled, default=0) if len(skew.counts) >= skew.min_domains else 0
    return {
        domain: min(rooms.get(domain, 0), max(0, low + skew.max_skew - count))
        for domain, count in skew.counts.items()
    }
