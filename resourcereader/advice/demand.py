"""What one replica of a workload asks of a node, read from its manifest."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Annotated, Any

from msgspec import Meta

from resourcereader.accounting.pool_matcher import NodePool
from resourcereader.advice.late_labels import may_be_added
from resourcereader.advice.placement.rules import Rules
from resourcereader.advice.templates import Template, templates_in
from resourcereader.documents.typed.complaints import FieldError, Inside, closest
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Record
from resourcereader.documents.typed.values import MAX_NAME_LENGTH
from resourcereader.kube.objects.pod_spec import Placement, PodSpec
from resourcereader.kube.objects.unbound_pods import request_of
from resourcereader.model.errors import InputError
from resourcereader.model.resources import DEVICE_CLASS_PREFIX, Amounts
from resourcereader.peer_pods.conversion import as_borrower
from resourcereader.peer_pods.delivery import delivered, dropped

MAX_REQUESTED_RESOURCES = 64
_MAX_SPELLING_CHECKS = 50
_PLAIN_PASSES = 10
_DECISIVE_KEYS = (
    *("resources", "containers", "initContainers", "nodeSelector", "affinity", "tolerations"),
    *("topologySpreadConstraints", "resourceClaims", "hostNetwork", "ports"),
)
# The scheduler has no rule for these, so they cannot keep a pod off a node.
_UNCONSTRAINED_VOLUMES = {
    "name",
    "configMap",
    "downwardAPI",
    "emptyDir",
    "hostPath",
    "image",
    "projected",
    "secret",
}


class _Metadata(Record, frozen=True):
    namespace: str = ""
    labels: Annotated[dict[str, str | None], Meta(max_length=1024)] = {}


@dataclass(frozen=True, slots=True, kw_only=True)
class Demand:
    request: Amounts
    placement: Placement
    not_evaluated: tuple[str, ...]
    request_as_borrower: Amounts
    through_liqo: bool = False
    """Then the webhook puts each pool's tolerations in the place of its own."""
    dropped: tuple[str, ...] = ()
    rules: Rules = field(default_factory=Rules)

    @property
    def is_plain(self) -> bool:
        """Whether it takes only a few passes over the nodes."""
        selector, affinity, tolerations = self.placement
        tests = sum(len(term.labels + term.name) for term in (selector, *(affinity or ())))
        return self.rules.is_empty and tests + len(tolerations) + len(self.request) <= _PLAIN_PASSES

    def in_pool(self, pool: NodePool) -> "Demand":
        return replace(
            self,
            request=self.request_as_borrower if pool.is_idle else self.request,
            placement=self.placement._replace(tolerations=pool.tolerations)
            if self.through_liqo
            else self.placement,
        )


def demand_of(manifest: object, *, through_liqo: bool = False) -> Demand:
    if not (templates := templates_in(manifest)):
        raise InputError("is neither a Pod nor a workload with a pod template")
    if templates[1:]:
        places = ", ".join(Inside(*each.path).path[1:] for each in templates[:4])
        raise InputError(f"has several pod templates ({places}); send one, or ask for the whole")
    return demand_from(templates[0], through_liqo=through_liqo)


def demand_from(template: Template, *, through_liqo: bool = False) -> Demand:
    namespace, labels = _identity_of(template)
    with Inside(*template.path):
        demand = _demand(written := template.spec, template, namespace, labels)
        if not through_liqo:
            return demand
        annotations = template.metadata.get("annotations")
        kept = delivered(written, annotations if isinstance(annotations, dict) else {}, labels)
        arrived = demand if kept == written else _demand(kept, template, namespace, labels)
        return replace(
            arrived, through_liqo=True, dropped=dropped(written, kept), rules=arrived.rules.at_home()
        )


def _identity_of(template: Template) -> tuple[str, dict[str, str]]:
    with Inside(*template.path[:-1], "metadata"):
        own = read(_Metadata, template.metadata)
    labels = {key: value or "" for key, value in own.labels.items()}
    return template.namespace or own.namespace or "default", template.controllers_labels | labels


def _demand(written: Any, template: Template, namespace: str, labels: Mapping[str, str]) -> Demand:
    spec = read(PodSpec, written, on_unknown=partial(_refuse_near_miss, Counter()))
    request = request_of(written)
    if len(request) > MAX_REQUESTED_RESOURCES:
        raise InputError(f"asks for more than {MAX_REQUESTED_RESOURCES} kinds of resource")
    rules, incomplete = Rules.of(spec, written, namespace, labels).without_incomplete()
    if late := sorted(key for key in rules.keys_asked - labels.keys() if may_be_added(key, template.kinds)):
        rules = rules.without_rules_on(late)
        incomplete.append(f"rules on the label {late[0]}, which the workload's controller may add")
    return Demand(
        request=request,
        placement=spec.placement,
        not_evaluated=(*incomplete, *_not_evaluated(spec, request, template)),
        rules=rules,
        request_as_borrower=request_of(written | as_borrower(written)),
    )


def _refuse_near_miss(checks: Counter[str], path: str, key: str, known: Collection[str]) -> None:
    """Passing over one of these would make far more replicas seem to fit. Kubernetes keeps adding others."""
    checks[path] += 1
    due = "resources" in known and checks[path] <= _MAX_SPELLING_CHECKS and key not in _DECISIVE_KEYS
    if due and (meant := _decisive_key_like(key[:MAX_NAME_LENGTH])):
        raise FieldError(Inside(key).path, f"unknown key; did you mean {meant!r}?")


@lru_cache(maxsize=256)
def _decisive_key_like(key: str) -> str | None:
    return closest(key, _DECISIVE_KEYS, cutoff=0.85)


def _not_evaluated(spec: PodSpec, request: Amounts, template: Template) -> Iterator[str]:
    constraints = {
        "volumes": any(each.keys() - _UNCONSTRAINED_VOLUMES for each in spec.volumes)
        or template.claims_volumes,
        "resource claims": spec.resource_claims and spec.node_name,
        "a device class as a resource": any(name.startswith(DEVICE_CLASS_PREFIX) for name in request),
        "runtime class": spec.runtime_class_name,
        "scheduling gates": spec.scheduling_gates,
        "another scheduler": spec.scheduler_name not in ("", "default-scheduler"),
        "one pod a node": template.is_one_a_node,
    }
    return (name for name, present in constraints.items() if present)
