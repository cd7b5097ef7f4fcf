"""The way from allocatable to an offer."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from resourcereader.accounting.ledger import Totals
from resourcereader.accounting.node_account import Member
from resourcereader.accounting.node_rules import limits_of
from resourcereader.advice.explanation import Explanation, Line, NodeDetail, PoolExplanation
from resourcereader.model.offers import Offer, Pool, PoolKey
from resourcereader.model.resources import (
    CPU,
    MEMORY,
    Amounts,
    add_into,
    in_fitting_notation,
    quantities_of,
    unit_nanos,
)
from resourcereader.policy.arithmetic import Steps
from resourcereader.policy.sharing import Sharing, overuse_in
from resourcereader.policy.steps import Entry, Step

_Details = Mapping[PoolKey, tuple[NodeDetail, ...]]
_STEP_ORDER = {step: position for position, step in enumerate(Step)}


class NodeSums:
    """What a pool's nodes add to and take from `free + own`."""

    def __init__(self, totals: Totals, cluster_id: str) -> None:
        self._sums: defaultdict[tuple[Step, str], dict[str, int]] = defaultdict(dict)
        for member in totals.members.values():
            for step, subject, amounts, sign in _lines_of_node(member):
                add_into(self._sums[step, subject], amounts, sign)
        add_into(self._sums[Step.OWN, cluster_id], totals.own.get(cluster_id, {}))

    def entries(self, resource: str) -> list[Entry]:
        keys = sorted({(Step.ALLOCATABLE, ""), *self._sums}, key=lambda key: (_STEP_ORDER[key[0]], key[1]))
        return [(*key, self._sums[key].get(resource, 0) * unit_nanos(resource)) for key in keys]


def node_details(totals: Mapping[PoolKey, Totals], after: str, most: int) -> tuple[_Details, str]:
    """One page in the order of names, and its last name if more follow."""
    names = sorted({name for each in totals.values() for name in each.members if name > after})
    page = set(names[: most or None])
    details = {
        key: tuple(_detail(each.members[name]) for name in sorted(page & each.members.keys()))
        for key, each in totals.items()
    }
    return details, names[most - 1] if 0 < most < len(names) else ""


def explain(
    unscaled: Offer,
    sums: Mapping[PoolKey, NodeSums] | None,
    details: _Details,
    sharing: Sharing,
    cluster_id: str,
) -> Explanation:
    """Without `sums`, the pools have only their nodes."""
    pools = []
    all_steps, offered = (
        sharing.all_steps(unscaled.pools, cluster_id),
        sharing.scale_all(unscaled.pools, cluster_id),
    )
    for pool, steps, scaled in zip(unscaled.pools, all_steps, offered, strict=True):
        explained = PoolExplanation(name=pool.name, prefix=pool.prefix, lines={}, offer={})
        if sums is not None:
            lines = _lines_of_pool(
                pool, steps, None if pool.upstream else sums.get(pool.key), sharing, cluster_id
            )
            explained = replace(
                explained,
                is_idle=pool.is_idle,
                lines=lines,
                offer=scaled.resources,
                overuse=overuse_in(pool, steps),
            )
        pools.append(explained if pool.upstream else replace(explained, nodes=details.get(pool.key, ())))
    return Explanation(tuple(pools), tuple(map(str, unscaled.gaps)))


def _lines_of_pool(
    pool: Pool, by_resource: Mapping[str, Steps], sums: NodeSums | None, sharing: Sharing, cluster_id: str
) -> dict[str, tuple[Line, ...]]:
    lines = {}
    for resource, steps in by_resource.items():
        origin = (Step.UPSTREAM if pool.upstream else Step.FIXED, pool.upstream, steps.available)
        entries = sums.entries(resource) if sums else [origin]
        entries += sharing.entries(pool, cluster_id, resource, steps)
        if sums and pool.is_idle and resource in (CPU, MEMORY):
            entries[0] = (Step.LENT, *entries[0][1:])
        lines[resource] = _lines(resource, entries)
    return lines


def _lines_of_node(member: Member) -> Iterator[tuple[Step, str, Amounts, int]]:
    allocatable, held = member.as_listed(member.node.allocatable), member.as_listed(member.account.held)
    yield Step.ALLOCATABLE, "", allocatable, 1
    if member.counted.unusable:
        yield Step.UNUSABLE, member.counted.unusable.value, allocatable, -1
        return
    limits = limits_of(member)
    yield Step.BATCH_OVERLAP, "", {name: units - limits[name] for name, units in allocatable.items()}, -1
    yield Step.HELD_LOCALLY, "", held, -1
    for peer, theirs in member.account.held_by_peer.items():
        yield Step.HELD_LOCALLY, "", member.as_listed(theirs), 1
        yield Step.HELD_BY_PEER, peer, member.as_listed(theirs), -1
    yield (
        Step.OVERCOMMITTED,
        "",
        {name: max(0, units - limits.get(name, 0)) for name, units in held.items()},
        1,
    )
    if member.is_contested:
        yield (
            Step.OTHER_POOL,
            "",
            {name: max(0, units - held.get(name, 0)) for name, units in limits.items()},
            -1,
        )
        yield Step.OTHER_POOL, "", member.counted.free, 1


def _lines(resource: str, entries: Iterable[Entry]) -> tuple[Line, ...]:
    """The first line always, and the others if they change anything."""
    return tuple(
        Line(step.value, subject, in_fitting_notation(resource, nanos))
        for position, (step, subject, nanos) in enumerate(entries)
        if nanos or position == 0
    )


def _detail(member: Member) -> NodeDetail:
    node, named = member.node, dict.fromkeys(member.names, 0)
    return NodeDetail(
        name=node.key,
        unusable=str(member.counted.unusable or ""),
        allocatable=quantities_of(named | dict(member.as_listed(node.allocatable))),
        held=quantities_of(named | dict(member.as_listed(member.account.held))),
        free=quantities_of(named | dict(member.counted.free)),
    )
