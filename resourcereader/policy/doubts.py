"""What is valid in a policy, but is unlikely to do what its author meant."""

import re
from collections.abc import Iterable, Iterator
from fractions import Fraction

from resourcereader.model.resources import (
    BATCH_OVERLAPS,
    CPU,
    HUGEPAGES_PREFIX,
    MEMORY,
    PODS,
    STANDARD_RESOURCES,
)
from resourcereader.model.text import quoted
from resourcereader.policy.model import EVEN_WEIGHT, PeerPolicy, Policy
from resourcereader.policy.no_effect import limits_without_effect

_NODE_NAME = re.compile(r"(?=.{1,253}$)[a-z0-9]([-a-z0-9.]*[a-z0-9])?")


def doubts_about(policy: Policy) -> Iterator[str]:
    yield from _about_pools(policy)
    yield from _about_names("resources", policy.resources)
    yield from limits_without_effect(policy)
    if policy.lists_all_peers and not policy.peers:
        yield "peers: none is listed, so nobody is offered anything"
    if any(pool.is_idle for pool in policy.pools):
        yield from _about_batch_terms(policy)
    shares: dict[str, Fraction | None] = {"share": policy.share}
    shares |= {f"pools[{index}].share": pool.share for index, pool in enumerate(policy.pools)}
    shares |= {f"peers[{index}].share": peer.share for index, peer in enumerate(policy.peers)}
    for field, share in shares.items():
        if share and share * 100 < 1:
            yield f"{field}: is less than 1%; it is a percentage, so 80 means 80%"
    handles = set().union(*(pool.handles for pool in policy.pools_in_force))
    for index, peer in enumerate(policy.peers):
        if peer.weight != EVEN_WEIGHT and not policy.divide:
            yield f"peers[{index}].weight: has no effect without divide"
        for key, names in _lists_of(peer).items():
            yield from _about_names(f"peers[{index}].{key}", names)
        for handle in sorted(set(peer.pools or ()) - handles):
            yield f"peers[{index}].pools: {quoted(handle)} is not in this file, so an upstream must offer it"


def _lists_of(peer: PeerPolicy) -> dict[str, Iterable[str]]:
    return {"max": peer.max, "min": peer.min, "totalMax": peer.total_max, "resources": peer.resources}


def _about_batch_terms(policy: Policy) -> Iterator[str]:
    lists: dict[str, Iterable[str]] = {"resources": policy.resources.keys()}
    for index, peer in enumerate(policy.peers):
        lists |= {f"peers[{index}].{key}": names for key, names in _lists_of(peer).items()}
    for field, names in lists.items():
        for name in sorted(BATCH_OVERLAPS.keys() & names):
            yield f"{field}: {name} does not limit an idle pool, which offers it as {BATCH_OVERLAPS[name]}"


def _about_names(field: str, resources: Iterable[str]) -> Iterator[str]:
    for name in resources:
        if name not in STANDARD_RESOURCES and "/" not in name and not name.startswith(HUGEPAGES_PREFIX):
            yield f"{field}: no node has {quoted(name)}; names need a domain"


def _about_pools(policy: Policy) -> Iterator[str]:
    groups = [pool.nodes for pool in policy.pools]
    for index, pool in enumerate(policy.pools):
        yield from _about_names(f"pools[{index}].reserve", pool.reserve)
        if (name := pool.name or pool.prefix) and not _NODE_NAME.fullmatch(name):
            yield f"pools[{index}]: {quoted(name)} cannot name a node, so Liqo cannot use this pool"
        for name in sorted(BATCH_OVERLAPS.keys() & pool.reserve.keys()) if pool.is_idle else ():
            yield f"pools[{index}].reserve: an idle pool has no {name}; write {BATCH_OVERLAPS[name]}"
        if pool.fixed is not None and (
            missing := [each for each in (CPU, MEMORY, PODS) if each not in pool.fixed]
        ):
            yield f"pools[{index}].fixed: has no {' or '.join(missing)}, which a virtual node needs"
        for earlier, other in enumerate(groups[:index]):
            if (own := groups[index]) and other and other.shadows(own):
                yield f"pools[{index}]: gets no node, because pools[{earlier}] matches them all first"
                break
