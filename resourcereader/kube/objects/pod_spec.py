"""The parts of a pod's spec that bear on where it can run."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Meta

from resourcereader.documents.typed.complaints import FieldError
from resourcereader.documents.typed.records import Name, Positive, Record, StrictRecord, camel_case
from resourcereader.documents.typed.selectors import Labels, LabelSelector, Requirements, Tolerations
from resourcereader.model.errors import InputError
from resourcereader.model.pod_rules import PodTerm
from resourcereader.model.selectors import Requirement, Selector, Toleration

MAX_AFFINITY_REQUIREMENTS = 128
MAX_POD_TERMS = 16
_FEW = Meta(max_length=MAX_POD_TERMS)
_Keys = Annotated[tuple[Name, ...], Meta(max_length=64)]
_PortNumber = Annotated[int, Meta(ge=0, le=65535)]
_MEMBERS = Meta(max_length=1024)
_Objects = Annotated[tuple[dict[str, Any], ...], _MEMBERS]
_WHEN = {key: f"{key}DuringSchedulingIgnoredDuringExecution" for key in ("required", "preferred")}


class Term(StrictRecord, frozen=True, rename={"labels": "matchExpressions", "name": "matchFields"}):
    labels: Requirements = ()
    name: Requirements = ()
    """Requirements on the node's name."""

    def __post_init__(self) -> None:
        if any(each.key != "metadata.name" or each.operator not in ("In", "NotIn") for each in self.name):
            raise FieldError(".matchFields", "can only test metadata.name, with In or NotIn")


class NodeSelector(Record, frozen=True):
    node_selector_terms: Annotated[tuple[Term, ...], Meta(max_length=MAX_AFFINITY_REQUIREMENTS)]

    def __post_init__(self) -> None:
        if sum(len(each.labels + each.name) for each in self.node_selector_terms) > MAX_AFFINITY_REQUIREMENTS:
            raise FieldError(".nodeSelectorTerms", f"has more than {MAX_AFFINITY_REQUIREMENTS} requirements")

    @property
    def terms(self) -> tuple[Term, ...]:
        """To the scheduler, an empty term matches no node."""
        return tuple(term for term in self.node_selector_terms if term != Term())


class _NodeAffinity(StrictRecord, frozen=True, rename=_WHEN):
    required: NodeSelector | None = None
    preferred: Any = None


def _by_own_labels(keys: tuple[str, ...], operator: str, labels: Mapping[str, str]) -> Iterator[Requirement]:
    """As the API server folds them into a new pod's selector."""
    return (Requirement(key, operator, frozenset([labels[key]])) for key in keys if key in labels)


class _OfPods(StrictRecord, frozen=True):
    topology_key: str = ""
    label_selector: LabelSelector | None = None
    match_label_keys: _Keys = ()

    def selector(self, labels: Mapping[str, str]) -> Selector | None:
        if self.label_selector is None:
            return None
        return (*self.label_selector.requirements, *_by_own_labels(self.match_label_keys, "In", labels))


class _PodTerm(_OfPods, frozen=True):
    mismatch_label_keys: _Keys = ()
    namespaces: Annotated[tuple[str, ...], _MEMBERS] = ()
    namespace_selector: LabelSelector | None = None

    def meaning(self, namespace: str, labels: Mapping[str, str]) -> PodTerm:
        if (selector := self.selector(labels)) is not None:
            selector += tuple(_by_own_labels(self.mismatch_label_keys, "NotIn", labels))
        chosen = None if self.namespace_selector is None else self.namespace_selector.requirements
        return PodTerm.of(namespace, self.topology_key, selector, frozenset(self.namespaces), chosen)


class SpreadConstraint(_OfPods, frozen=True):
    max_skew: Positive = 1
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    min_domains: Positive = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"


class PodClaim(StrictRecord, frozen=True):
    name: str = ""
    resource_claim_name: str = ""
    resource_claim_template_name: str = ""

    exclusive_keys = (("resourceClaimName", "resourceClaimTemplateName"),)


class _Port(StrictRecord, frozen=True, rename=camel_case("ip")):
    name: Any = None
    container_port: Any = None
    host_port: _PortNumber = 0
    host_ip: str = ""
    protocol: Literal["TCP", "UDP", "SCTP", ""] = ""


class _PodAffinity(StrictRecord, frozen=True, rename=_WHEN):
    required: Annotated[tuple[_PodTerm, ...], _FEW] = ()
    preferred: Any = None


class _Affinity(StrictRecord, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class _Resources(StrictRecord, frozen=True):
    requests: Any = None
    limits: Any = None
    claims: Any = None


class _Container(Record, frozen=True):
    resources: _Resources | None = None
    ports: Annotated[tuple[_Port, ...], _MEMBERS] = ()


class Placement(NamedTuple):
    """Which nodes a pod accepts."""

    selector: Term
    affinity: tuple[Term, ...] | None
    """One of them must hold. None if the pod has no required node affinity."""
    tolerations: tuple[Toleration, ...]

    @property
    def label_keys(self) -> frozenset[str]:
        return frozenset(each.key for term in (self.selector, *(self.affinity or ())) for each in term.labels)


class PodSpec(Record, frozen=True):
    containers: Annotated[tuple[_Container, ...], _MEMBERS]
    init_containers: Annotated[tuple[_Container, ...], _MEMBERS] = ()
    resources: _Resources | None = None
    node_name: str = ""
    node_selector: Labels = ()
    affinity: _Affinity = _Affinity()
    tolerations: Tolerations = ()
    host_network: bool = False
    volumes: _Objects = ()
    topology_spread_constraints: Annotated[tuple[SpreadConstraint, ...], _FEW] = ()
    resource_claims: Annotated[tuple[PodClaim, ...], _FEW] = ()
    runtime_class_name: Any = None
    scheduling_gates: Any = None
    scheduler_name: str = ""

    def __post_init__(self) -> None:
        if not self.containers:
            raise InputError("has no containers")

    @property
    def placement(self) -> Placement:
        pinned = (Requirement("metadata.name", "In", frozenset([self.node_name])),) if self.node_name else ()
        required = self.affinity.node_affinity.required
        return Placement(
            Term(self.node_selector, pinned), required.terms if required else None, self.tolerations
        )
