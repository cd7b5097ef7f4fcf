"""Applies host ports, affinity and spread to the pods that are there already."""

from collections import Counter
from collections.abc import Collection, Sequence

from resourcereader.accounting.eligibility import ANY_TAINT, accepted
from resourcereader.advice.placement.rules import (
    AFFINITY,
    ANTI_AFFINITY,
    PORTS,
    SPREAD,
    THEIR_ANTI_AFFINITY,
    Rules,
    Spread,
)
from resourcereader.advice.placement.scene import Limits, Scene, Skew
from resourcereader.kube.objects.pod_spec import Placement, Term
from resourcereader.model.pod_rules import HostPort, Identity, PodTerm, sign_of
from resourcereader.model.selectors import matches

_NO_LABELS = "a namespace selector, since namespaces cannot be read"


def apply_their_rules(rules: Rules, scene: Scene, limits: Limits) -> None:
    """These hold for a replica with no rules of its own too."""
    for rule in scene.neighbours.rules:
        if isinstance(rule, HostPort):
            if any(map(rule.clashes_with, rules.ports)):
                limits.close(PORTS, list(scene.neighbours.nodes_with(rule)))
        elif rules.is_scheduled and rule.selects(rules.labels) and _covers(rule, rules, scene, limits):
            nodes = list(scene.neighbours.nodes_with(rule))
            limits.close(THEIR_ANTI_AFFINITY, scene.sharing_a_domain(rule.topology_key, nodes))
    if rules.ports:
        limits.one_a_node = PORTS


def _covers(term: PodTerm, rules: Rules, scene: Scene, limits: Limits) -> bool:
    if rules.namespace in term.namespaces or scene.can_judge(term):
        return scene.covers(term, rules.namespace)
    limits.not_evaluated.append(_NO_LABELS)
    return False


def _nodes_of_pods(terms: Sequence[PodTerm], scene: Scene) -> Collection[str]:
    """Of those that match all the terms."""
    if any(each.selector is None for each in terms):
        return ()

    def is_wanted(pod: Identity) -> bool:
        return all(each.selects(pod.labels) and scene.covers(each, pod.namespace) for each in terms)

    return scene.neighbours.count(max(sign_of(each.selector or ()) for each in terms), is_wanted)


def apply_anti_affinity(rules: Rules, scene: Scene, limits: Limits) -> None:
    for term in rules.repelling:
        if not scene.can_judge(term):
            limits.not_evaluated.append(_NO_LABELS)
            term = term._replace(namespace_selector=None)
        limits.close(ANTI_AFFINITY, scene.sharing_a_domain(term.topology_key, _nodes_of_pods([term], scene)))
        if term.selects(rules.labels) and scene.covers(term, rules.namespace):
            limits.exclusive.append(scene.domains(term.topology_key))


def apply_affinity(rules: Rules, scene: Scene, limits: Limits) -> None:
    if not (terms := rules.attracting):
        return
    if not all(map(scene.can_judge, terms)):
        limits.not_evaluated.append(_NO_LABELS)
        return
    hosts = _nodes_of_pods(terms, scene)
    open_by_term: list[Collection[str]] = [scene.sharing_a_domain(each.topology_key, hosts) for each in terms]
    is_first = not any(open_by_term)
    if is_first and all(each.selects(rules.labels) and scene.covers(each, rules.namespace) for each in terms):
        limits.together = [scene.domains(each.topology_key) for each in terms]
        open_by_term = list(limits.together)
    for nodes in open_by_term:
        limits.close(AFFINITY, scene.nodes.keys() - nodes)


def apply_spread(
    rules: Rules, placement: Placement, scene: Scene, limits: Limits, confined_to: Collection[str] | None
) -> None:
    """`confined_to` has the nodes that the webhook's node affinity leaves."""
    if not rules.spreads:
        return
    keyed = set(scene.nodes).intersection(
        *(scene.domains(each.written.topology_key) for each in rules.spreads)
    )
    limits.close(SPREAD, scene.nodes.keys() - keyed)
    for spread in (each for each in rules.spreads if each.selector):
        written, nodes = spread.written, keyed
        by_affinity, by_taints = (
            written.node_affinity_policy == "Honor",
            written.node_taints_policy == "Honor",
        )
        heeded = Placement(
            placement.selector if by_affinity else Term(),
            placement.affinity if by_affinity else None,
            placement.tolerations if by_taints else ANY_TAINT,
        )
        if by_affinity and confined_to is not None:
            nodes = nodes.intersection(confined_to)
        if heeded != Placement(Term(), None, ANY_TAINT):
            nodes = {each.key for each in accepted([scene.nodes[name] for name in nodes], heeded)}
        _apply_one_spread(spread, nodes, rules, scene, limits)


def _apply_one_spread(
    spread: Spread, nodes: Collection[str], rules: Rules, scene: Scene, limits: Limits
) -> None:
    written, selector = spread.written, spread.selector or ()
    domains = scene.domains(written.topology_key)

    def is_counted(pod: Identity) -> bool:
        return pod.namespace == rules.namespace and not pod.is_terminating and matches(selector, pod.labels)

    counts = Counter(dict.fromkeys(map(domains.__getitem__, nodes), 0))
    for node, pods in scene.neighbours.count(sign_of(selector), is_counted).items():
        if node in nodes:
            counts[domains[node]] += pods
    if spread.counts(rules.labels):
        limits.skews.append(Skew(domains, counts, written.max_skew, written.min_domains))
        return
    least = min(counts.values(), default=0) if len(counts) >= written.min_domains else 0
    limits.close(
        SPREAD, [node for node, value in domains.items() if counts[value] - least > written.max_skew]
    )
