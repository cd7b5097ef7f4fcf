"""What a replica's spec says of other pods and of devices."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.pod_rules import host_ports
from resourcereader.kube.objects.pod_spec import PodClaim, PodSpec, SpreadConstraint
from resourcereader.model.pod_rules import HostPort, PodTerm
from resourcereader.model.selectors import Selector, matches
from resourcereader.wire import kubernetes_pb2

PORTS, AFFINITY, ANTI_AFFINITY = "host ports", "pod affinity", "pod anti-affinity"
THEIR_ANTI_AFFINITY, SPREAD, CLAIMS = "other pods' anti-affinity", "topology spread", "resource claims"


class Spread(NamedTuple):
    written: SpreadConstraint
    selector: Selector | None

    def counts(self, labels: Mapping[str, str]) -> bool:
        """An empty selector counts no pod."""
        return bool(self.selector) and matches(self.selector or (), labels)


@dataclass(frozen=True, slots=True, kw_only=True)
class Rules:
    namespace: str = "default"
    labels: Mapping[str, str] = field(default_factory=dict)
    ports: tuple[HostPort, ...] = ()
    attracting: tuple[PodTerm, ...] = ()
    repelling: tuple[PodTerm, ...] = ()
    spreads: tuple[Spread, ...] = ()
    claims: tuple[PodClaim, ...] = ()
    is_scheduled: bool = True
    """A pod that names its node passes the scheduler by."""

    @classmethod
    def of(cls, spec: PodSpec, written: Any, namespace: str, labels: Mapping[str, str]) -> "Rules":
        has_ports = any(each.ports for each in spec.containers + spec.init_containers)
        ports = tuple(host_ports(fill(kubernetes_pb2.PodSpec(), written))) if has_ports else ()
        if spec.node_name:
            return cls(namespace=namespace, labels=labels, ports=ports, is_scheduled=False)
        spreads = (
            each for each in spec.topology_spread_constraints if each.when_unsatisfiable == "DoNotSchedule"
        )
        return cls(
            namespace=namespace,
            labels=labels,
            ports=ports,
            attracting=tuple(each.meaning(namespace, labels) for each in spec.affinity.pod_affinity.required),
            repelling=tuple(
                each.meaning(namespace, labels) for each in spec.affinity.pod_anti_affinity.required
            ),
            spreads=tuple(Spread(each, each.selector(labels)) for each in spreads),
            claims=spec.resource_claims,
        )

    @property
    def looks_at_pods(self) -> bool:
        return bool(self.attracting or self.repelling or self.spreads)

    @property
    def is_empty(self) -> bool:
        return not (self.looks_at_pods or self.ports or self.claims)

    def without_incomplete(self) -> tuple["Rules", list[str]]:
        """And the names of those. A template may leave a key or a claim for its operator to fill in."""
        complete = replace(
            self,
            attracting=self.attracting * all(each.topology_key for each in self.attracting),
            repelling=tuple(each for each in self.repelling if each.topology_key),
            spreads=self.spreads * all(each.written.topology_key for each in self.spreads),
            claims=tuple(
                each for each in self.claims if each.resource_claim_name or each.resource_claim_template_name
            ),
        )
        parts = {AFFINITY: "attracting", ANTI_AFFINITY: "repelling", SPREAD: "spreads", CLAIMS: "claims"}
        return complete, [
            name for name, part in parts.items() if getattr(self, part) != getattr(complete, part)
        ]

    @property
    def keys_asked(self) -> set[str]:
        """The keys of the labels that its rules look for on pods."""
        selectors = (each.selector for each in self.attracting + self.repelling)
        return {
            each.key
            for selector in (*selectors, *(it.selector for it in self.spreads))
            for each in selector or ()
        }

    def without_rules_on(self, keys: Collection[str]) -> "Rules":
        def is_free(selector: Selector | None) -> bool:
            return not any(each.key in keys for each in selector or ())

        return replace(
            self,
            attracting=self.attracting * all(is_free(each.selector) for each in self.attracting),
            repelling=tuple(each for each in self.repelling if is_free(each.selector)),
            spreads=tuple(each for each in self.spreads if is_free(each.selector)),
        )

    def at_home(self) -> "Rules":
        """As the webhook leaves a peer's anti-affinity."""
        home = frozenset([self.namespace])
        return replace(
            self, repelling=tuple(PodTerm(each.topology_key, each.selector, home) for each in self.repelling)
        )

    def without_help_from(self, others: Iterable["Rules"]) -> "Rules":
        """Without the rules that pods still to come could loosen, so that what is left gives a bound."""
        coming = [each.labels for each in others]
        is_drawn = any(all(term.selects(labels) for term in self.attracting) for labels in coming)
        spreads = tuple(each for each in self.spreads if not any(map(each.counts, coming)))
        return replace(self, attracting=() if is_drawn else self.attracting, spreads=spreads)

    def may_meet(self, other: "Rules") -> bool:
        """Whether placing the other's pods could change where this one's go, apart from resources."""
        return (
            any(mine.clashes_with(theirs) for mine in self.ports for theirs in other.ports)
            or any(term.selects(other.labels) for term in self.attracting + self.repelling)
            or any(term.selects(self.labels) for term in other.repelling)
            or any(each.counts(other.labels) for each in self.spreads)
            or bool(self.claims and other.claims)
        )
