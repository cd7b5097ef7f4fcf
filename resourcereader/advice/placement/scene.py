"""The whole cluster as one question sees it, and what the rules come to there."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from resourcereader.accounting.neighbours import Neighbours
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.model.pod_rules import PodTerm
from resourcereader.model.records import NodeRecord


class Scene:
    """It has every node, since one that takes no replica still has pods and a domain."""

    def __init__(self, nodes: Mapping[str, NodeRecord], neighbours: Neighbours, around: Surroundings) -> None:
        self.nodes, self.neighbours, self.around = nodes, neighbours, around
        self._domains: dict[str, dict[str, str]] = {}

    def domains(self, key: str) -> Mapping[str, str]:
        """By node, of those that have the key."""
        if key not in self._domains:
            self._domains[key] = {
                name: node.labels[key] for name, node in self.nodes.items() if key in node.labels
            }
        return self._domains[key]

    def sharing_a_domain(self, key: str, nodes: Collection[str]) -> set[str]:
        domains = self.domains(key) if nodes else {}
        values = set(map(domains.get, nodes))
        return {name for name, value in domains.items() if value in values}

    def can_judge(self, term: PodTerm) -> bool:
        return self.around.namespaces is not None or not term.needs_namespace_labels

    def covers(self, term: PodTerm, namespace: str) -> bool:
        known = (self.around.namespaces or {}).get(namespace)
        return term.covers(namespace, known.labels if known else {})


class Skew(NamedTuple):
    """A spread constraint that counts the replicas themselves."""

    domains: Mapping[str, str]
    counts: Mapping[str, int]
    """By domain."""
    max_skew: int
    min_domains: int


@dataclass(slots=True)
class Limits:
    closed: dict[str, set[str]] = field(default_factory=dict)
    """By rule, the nodes that can take no replica."""
    on_each_node: dict[str, Mapping[str, int]] = field(default_factory=dict)
    """By rule, the most that each node can take."""
    one_a_node: str = ""
    """The rule that allows no more."""
    exclusive: list[Mapping[str, str]] = field(default_factory=list)
    """Domains, by node, that take one replica each."""
    skews: list[Skew] = field(default_factory=list)
    together: list[Mapping[str, str]] = field(default_factory=list)
    """Domains, by node, in which all replicas must join the first."""
    in_all: dict[str, int] = field(default_factory=dict)
    """By rule, the most that the whole cluster can take."""
    asked: dict[str, int] = field(default_factory=dict)
    """What a replica takes from an offer, beyond its requests."""
    not_evaluated: list[str] = field(default_factory=list)
    left_to_chance: list[str] = field(default_factory=list)
    """Why fewer may run, unless none does."""

    def close(self, rule: str, nodes: Collection[str]) -> None:
        if nodes:
            self.closed.setdefault(rule, set()).update(nodes)

    @property
    def ties_nodes_together(self) -> bool:
        return bool(self.one_a_node or self.exclusive or self.skews or self.together or self.in_all)
