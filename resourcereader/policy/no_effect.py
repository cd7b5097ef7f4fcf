"""Limits in a policy that can never change an offer."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from resourcereader.policy.model import PeerPolicy, Policy, PoolPolicy
from resourcereader.policy.schedule import Window
from resourcereader.policy.values import Limit


def limits_without_effect(policy: Policy) -> Iterator[str]:
    pools = policy.pools_in_force
    yield from _about_windows("schedules", policy.schedules, policy.share)
    if policy.schedules and all(pool.share is not None for pool in pools):
        yield "schedules: has no effect, because each pool has a share of its own"
    elif policy.schedules and policy.lists_all_peers and all(peer.share is not None for peer in policy.peers):
        yield "schedules: has no effect, because each peer has a share of its own"
    switches = {
        "reserveForPending": policy.reserve_for_pending,
        "skipScaleDownCandidates": policy.skip_scale_down_candidates,
    }
    for key in (key for key, is_on in switches.items() if is_on and not policy.node_pools):
        yield f"{key}: has no effect without a pool of nodes"
    yield from _about_all_peers(policy)
    for index, pool in enumerate(policy.pools):
        yield from _about_windows(f"pools[{index}].schedules", pool.schedules, pool.share)
        if pool.enforce and pool.upstream:
            yield f"pools[{index}].enforce: has no effect, because an upstream's pods are not counted"
        for name in sorted(pool.reserve.keys() - pool.fixed.keys()) if pool.fixed is not None else ():
            yield f"pools[{index}].reserve.{name}: has no effect, because the pool has none"
    for index, peer in enumerate(policy.peers):
        yield from _about_windows(f"peers[{index}].schedules", peer.schedules, peer.share)
        yield from (f"peers[{index}].{doubt}" for doubt in _about_peer(peer, policy, pools))


def _about_all_peers(policy: Policy) -> Iterator[str]:
    if policy.enforce and all(pool.upstream for pool in policy.pools_in_force):
        yield "enforce: has no effect, because an upstream's pods are not counted"
    everywhere = [peer for peer in policy.peers if peer.pools is None]
    for name in sorted({name for peer in everywhere for name in peer.min}):
        if sum(each for peer in everywhere if isinstance(each := peer.min.get(name), Fraction)) > 1:
            yield f"peers: the minimums of {name} add up to more than 100%, so each gets less"


def _about_peer(peer: PeerPolicy, policy: Policy, pools: Sequence[PoolPolicy]) -> Iterator[str]:
    if peer.min and not policy.divide:
        yield "min: has no effect without divide"
    if peer.share == 0 and not peer.schedules:
        yield from (
            f"{key}: has no effect with a share of 0" for key in ("min", "resources") if getattr(peer, key)
        )
    if peer.max or peer.total_max:
        its = [
            each for each in pools if peer.pools is None or each.upstream or each.handles & set(peer.pools)
        ]
        yield from _about_caps(peer, its)


def _about_caps(peer: PeerPolicy, its: Sequence[PoolPolicy]) -> Iterator[str]:
    for key, caps in (("max", peer.max), ("totalMax", peer.total_max)):
        for name, cap in caps.items():
            if _is_over(peer.min.get(name), cap):
                yield f"min.{name}: is more than its {key}, which wins"
            sizes = [pool.fixed.get(name) for pool in its if pool.fixed is not None]
            is_fixed = bool(its) and len(sizes) == len(its) and not isinstance(cap, Fraction)
            amounts = [size.nanos for size in sizes if size]
            most = max(amounts, default=0) if key == "max" else sum(amounts)
            if (isinstance(cap, Fraction) and cap == 1) or (is_fixed and cap.nanos >= most):
                yield f"{key}.{name}: has no effect, because its pools never have more"
    for name, cap in peer.max.items():
        if (
            isinstance(cap, Fraction)
            or (total := peer.total_max.get(name)) is None
            or isinstance(total, Fraction)
        ):
            continue
        if cap > total:
            yield f"max.{name}: has no effect, because totalMax is lower"
        elif total.nanos >= cap.nanos * len(its) and not any(pool.upstream for pool in its):
            yield f"totalMax.{name}: has no effect, because max keeps its pools under it"


def _is_over(one: Limit, other: Limit) -> bool:
    """An amount and a percentage cannot be compared without the cluster."""
    return type(one) is type(other) and bool(one > other)


def _about_windows(field: str, windows: Sequence[Window], share: Fraction | None) -> Iterator[str]:
    if windows and all(window.share == share for window in windows):
        yield f"{field}: has no effect, because it repeats the share beside it"
    for index, window in enumerate(windows):
        earlier = [each for each in windows[:index] if each.time_zone == window.time_zone]
        # What covers a window can change only where one begins or ends.
        edges = {0, *(edge % 1440 for each in (window, *earlier) for edge in (each.start, each.end))}
        moments = ((day, minute) for day in range(7) for minute in edges if window.covers(day, minute))
        if earlier and all(any(each.covers(*moment) for each in earlier) for moment in moments):
            yield f"{field}[{index}]: has no effect, because earlier windows cover it"
