"""Keeps a peer's pod on its pool's nodes, and out of the owners' way. A second pass changes nothing."""

from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import Any

from resourcereader.model.liqo_labels import NODE_TYPE_LABEL, VIRTUAL_NODE
from resourcereader.model.offers import pool_label
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.resources import BATCH_OVERLAPS, is_device
from resourcereader.model.selectors import Requirement, Selector, Toleration, contradicts_itself
from resourcereader.policy.model import Policy, PoolPolicy
from resourcereader_server.admission.review import Object, RefusalError

MAX_TERMS = 256
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_FAILING_NODE = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_REAL_NODE = Requirement(NODE_TYPE_LABEL, "NotIn", frozenset([VIRTUAL_NODE]))
_NOT_RECLAIMED = Requirement(RECLAIMED_LABEL, "DoesNotExist")


def nodes_of(
    pool: PoolPolicy, policy: Policy, open_pools: Sequence[PoolPolicy], requested: set[str]
) -> Sequence[Selector]:
    """A node is the pool's if it matches one of these."""
    of_nodes = [each for each in policy.pools_in_force if each.nodes]
    if pool.nodes:
        others = [each for each in of_nodes[: of_nodes.index(pool)] if each.is_idle == pool.is_idle]
    else:
        # We do not know a fixed or upstream pool's nodes, only some that are not the peer's.
        others = [each for each in of_nodes if each not in open_pools and not each.takes_any_node]
    if pool.nodes and not pool.is_idle and not requested.isdisjoint(BATCH_OVERLAPS):
        # There, the loan is the idle pool's.
        others += [each for each in of_nodes if each.is_idle]
    # Always, so that a pod that is still waiting when a node is reclaimed stays off it too.
    own = (*pool.node_selector.requirements, *([_REAL_NODE] if pool.tolerations else []), _NOT_RECLAIMED)
    if terms := _outside(own, tuple(each.node_selector.requirements for each in others)):
        return terms
    why = (
        "it has no node"
        if requested.isdisjoint(BATCH_OVERLAPS)
        else "ask for cpu and memory, not batch resources"
    )
    raise RefusalError(f"no node of the pool {pool_label(*pool.key)} can run this pod: {why}")


@lru_cache(maxsize=1024)
def _outside(selector: Selector, others: tuple[Selector, ...]) -> Sequence[Selector]:
    terms = [selector]
    for other in others:
        terms = list(dict.fromkeys(part for term in terms for part in _without(term, other)))
        _check_count(len(terms))
    return terms


def _without(term: Selector, other: Selector) -> list[Selector]:
    if contradicts_itself(term + other):
        return [term]
    parts = (tuple(dict.fromkeys((*term, opposite))) for each in other for opposite in each.opposites)
    return [part for part in parts if not contradicts_itself(part)]


def _check_count(terms: int) -> None:
    if terms > MAX_TERMS:
        raise RefusalError(f"keeping this pod in its pool takes more than {MAX_TERMS} node affinity terms")


def affinity_within(spec: Object, nodes: Sequence[Selector]) -> Object:
    affinity = dict(spec.get("affinity") or {})
    of_nodes = affinity.get("nodeAffinity") or {}
    written = (of_nodes.get(_REQUIRED) or {}).get("nodeSelectorTerms")
    ours = [list(map(_expression, term)) for term in nodes]
    terms = _combined(written, ours) if written else [{"matchExpressions": each} for each in ours]
    affinity["nodeAffinity"] = {**of_nodes, _REQUIRED: {"nodeSelectorTerms": terms}}
    # Required anti-affinity works both ways, so across namespaces it would keep owners off the node.
    if repelling := (affinity.get("podAntiAffinity") or {}).get(_REQUIRED):
        at_home = [
            {key: term[key] for key in term if key not in ("namespaces", "namespaceSelector")}
            for term in repelling
        ]
        affinity["podAntiAffinity"] = {**affinity["podAntiAffinity"], _REQUIRED: at_home}
    return affinity


def _combined(written: Sequence[Object], ours: Sequence[list[Object]]) -> list[Object]:
    terms: list[Object] = []
    for term in written:
        has = term.get("matchExpressions") or []
        # An empty term matches no node.
        if not any(term.values()) or any(all(each in has for each in needed) for needed in ours):
            terms.append(term)
        else:
            terms += [{**term, "matchExpressions": has + needed} for needed in ours]
        _check_count(len(terms))
    return terms


def _expression(requirement: Requirement) -> Object:
    values = {"values": sorted(requirement.values)} if requirement.values else {}
    return {"key": requirement.key, "operator": requirement.operator, **values}


def tolerations_in(spec: Object, pool: PoolPolicy, requested: Collection[str]) -> list[Object] | None:
    ours, written = list(map(_toleration, pool.tolerations)), spec.get("tolerations") or []
    devices = () if pool.nodes else list(filter(is_device, requested))
    kept = [each for each in written if each in ours or opens_no_node(each) or each.get("key") in devices]
    return kept + [each for each in ours if each not in kept] or None


def opens_no_node(toleration: Object) -> bool:
    """A failing node has a NoSchedule taint too, so the default tolerations only delay an eviction."""
    effect = toleration.get("effect")
    return effect == "PreferNoSchedule" or (effect == "NoExecute" and toleration.get("key") in _FAILING_NODE)


def _toleration(toleration: Toleration) -> Object:
    operator = "Exists" if toleration.value is None else toleration.comparison or "Equal"
    fields = {
        "key": toleration.key,
        "operator": operator,
        "value": toleration.value,
        "effect": toleration.effect,
    }
    return {name: value for name, value in fields.items() if value}


def harmless_priority(spec: Object, priority_class: str | None) -> dict[str, Any]:
    """The API server fills in what is removed here, from the class that is left."""
    name, value = spec.get("priorityClassName"), spec.get("priority")
    is_low = not name if value is None else value <= 0
    is_harmless = name == priority_class if priority_class else is_low
    return (
        {}
        if is_harmless
        else {"priorityClassName": priority_class, "priority": None, "preemptionPolicy": None}
    )
