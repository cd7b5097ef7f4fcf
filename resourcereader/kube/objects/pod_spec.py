"""The parts of a pod's spec that bear on where it can run."""

from typing import Annotated, Any, NamedTuple

from msgspec import Meta

from resourcereader.documents.typed.complaints import FieldError
from resourcereader.documents.typed.records import Record, StrictRecord
from resourcereader.documents.typed.selectors import Labels, Requirements, Tolerations
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import Requirement, Toleration

MAX_AFFINITY_REQUIREMENTS = 128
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


class _Terms(Record, frozen=True):
    node_selector_terms: Annotated[tuple[Term, ...], Meta(max_length=MAX_AFFINITY_REQUIREMENTS)]

    def __post_init__(self) -> None:
        if sum(len(each.labels + each.name) for each in self.node_selector_terms) > MAX_AFFINITY_REQUIREMENTS:
            raise FieldError(".nodeSelectorTerms", f"has more than {MAX_AFFINITY_REQUIREMENTS} requirements")


class _NodeAffinity(StrictRecord, frozen=True, rename=_WHEN):
    required: _Terms | None = None
    preferred: Any = None


class _PodAffinity(StrictRecord, frozen=True, rename=_WHEN):
    required: Any = None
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
    ports: _Objects = ()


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
    topology_spread_constraints: _Objects = ()
    resource_claims: Any = None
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
        # To the scheduler, an empty term matches no node.
        terms = tuple(term for term in required.node_selector_terms if term != Term()) if required else None
        return Placement(Term(self.node_selector, pinned), terms, self.tolerations)
