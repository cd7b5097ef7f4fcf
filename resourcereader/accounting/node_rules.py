"""What one node adds to a firm pool, and to an idle one. No core, slot or device is in both."""

from collections.abc import Container, Mapping
from fractions import Fraction

from resourcereader.accounting.node_account import Contribution, Member, Unusable
from resourcereader.model.resources import BATCH_CPU, BATCH_OVERLAPS, CPU, MEMORY, PODS, Amounts, add_into


def contribution(member: Member) -> Contribution:
    limits, held = limits_of(member), member.as_listed(member.account.held)
    free = {}
    if (unusable := _why_unusable(member)) is None:
        free = {name: left for name, units in limits.items() if (left := units - held.get(name, 0)) > 0}
    if member.is_contested:
        free = _this_pools_part(member, free)
    by_peer = _held_by_peers(member)
    return Contribution(free, _own(member, by_peer, limits), by_peer, unusable)


def limits_of(member: Member) -> Amounts:
    """Allocatable, less the part of the loan that a firm pool offers as free."""
    allocatable = member.node.allocatable
    if member.is_idle and not member.is_shared:
        return member.as_listed(allocatable)
    return member.as_listed(_without_overlap(allocatable, member.account.held))


def _why_unusable(member: Member) -> Unusable | None:
    node = member.node
    if not node.ready:
        return Unusable.NOT_READY
    if node.cordoned:
        return Unusable.CORDONED
    if not member.tolerated:
        return Unusable.TAINTED
    if member.left_out:
        return member.left_out
    if member.account.held.get(PODS, 0) >= node.allocatable.get(PODS, 0):
        return Unusable.NO_POD_SLOT
    return None


def _without_overlap(allocatable: Amounts, held: Amounts) -> Amounts:
    cut = {
        batch: max(0, allocatable[batch] - max(0, allocatable.get(ordinary, 0) - held.get(ordinary, 0)))
        for batch, ordinary in BATCH_OVERLAPS.items()
        if batch in allocatable
    }
    return {**allocatable, **cut} if cut else allocatable


def _held_by_peers(member: Member) -> Mapping[str, Amounts]:
    account = member.account
    if member.is_idle:
        return {peer: member.as_listed(borrowed) for peer, borrowed in account.borrowed_by_peer.items()}
    held = dict(account.held_by_peer)
    for peer, borrowed in account.borrowed_by_peer.items() if member.is_shared else ():
        held[peer] = firm = dict(held[peer])
        add_into(firm, borrowed, -1)
    return held


def _own(member: Member, held: Mapping[str, Amounts], limits: Amounts) -> Mapping[str, Amounts]:
    if not member.account.borrowed_by_peer:
        return held
    revocable = (CPU, MEMORY) if member.is_idle else BATCH_OVERLAPS
    return {peer: _within(amounts, limits, revocable) for peer, amounts in held.items()}


def _within(own: Amounts, limits: Amounts, revocable: Container[str]) -> Amounts:
    """A loan can be taken back, so holding it keeps no offer up."""
    return {
        name: min(units, limits.get(name, 0)) if name in revocable else units for name, units in own.items()
    }


def _this_pools_part(member: Member, free: Amounts) -> dict[str, int]:
    """Slots, storage and devices go where the CPU is, since a pod needs that too.

    What is split includes peers' pods, so that using its part does not move a pool's part.
    """
    account, allocatable = member.account, member.node.allocatable
    by_peers, borrowed = _sum(account.held_by_peer), _sum(account.borrowed_by_peer)
    lent, free_cpu = allocatable.get(BATCH_CPU, 0), max(0, allocatable.get(CPU, 0) - account.held.get(CPU, 0))
    firm_cpu = free_cpu + by_peers.get(CPU, 0)
    idle_cpu = max(0, lent - firm_cpu) or max(0, lent - free_cpu)
    part = dict(free)
    for name in free.keys() - {CPU, MEMORY}:
        whole = free[name] + by_peers.get(name, 0)
        for_idle = round(Fraction(whole * idle_cpu, idle_cpu + firm_cpu or 1))
        left_for_idle = min(free[name], max(0, for_idle - borrowed.get(name, 0)))
        part[name] = left_for_idle if member.is_idle else free[name] - left_for_idle
    return part


def _sum(by_peer: Mapping[str, Amounts]) -> Amounts:
    total: dict[str, int] = {}
    for amounts in by_peer.values():
        add_into(total, amounts)
    return total
