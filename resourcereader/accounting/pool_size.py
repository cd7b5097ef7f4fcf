"""How large a pool is, for percentages and for `reserveNodes`."""

import heapq
from collections import Counter, defaultdict

from resourcereader.accounting.node_account import Member
from resourcereader.model.offers import Size
from resourcereader.model.resources import add_into


class PoolSize:
    """Running sums over the nodes that are standing."""

    def __init__(self, spare_nodes: int = 0) -> None:
        self._spare_nodes = spare_nodes
        self._standing: dict[str, int] = {}
        self._left_out: dict[str, int] = {}
        self._in_another_pool: dict[str, int] = {}
        self._amounts: defaultdict[str, Counter[int]] = defaultdict(Counter)
        self._largest: dict[str, int] = {}

    def add(self, member: Member, sign: int) -> None:
        if not member.is_standing:
            return
        add_into(self._standing, size := member.size, sign)
        if member.left_out:
            add_into(self._left_out, size, sign)
        elif member.is_idle and member.is_contested:
            add_into(self._in_another_pool, size, sign)
        for name, units in size.items() if self._spare_nodes else ():
            nodes = self._amounts[name]
            nodes[units] += sign
            if not nodes[units]:
                del nodes[units]
            self._largest.pop(name, None)

    def now(self) -> Size:
        add_into(offered := dict(self._standing), self._left_out, -1)
        add_into(not_shared := dict(offered), self._in_another_pool, -1)
        # For each resource apart, since the node with the most cores may not have the most memory.
        for name in self._amounts.keys() - self._largest.keys():
            self._largest[name] = sum(heapq.nlargest(self._spare_nodes, self._amounts[name].elements()))
        return Size(dict(self._standing), offered, not_shared, dict(self._largest))
