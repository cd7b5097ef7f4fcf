"""What one replica of a workload asks of a node, read from its manifest."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from typing import Any

from resourcereader.documents.fields import (
    MAX_NAME_LENGTH,
    Fields,
    Inside,
    V,
    as_boolean,
    as_mapping,
    closest,
    list_of,
)
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.pod_requests import effective_request
from resourcereader.model.errors import InputError
from resourcereader.model.resources import Amounts
from resourcereader.model.selectors import (
    Requirement,
    Selector,
    Toleration,
    parse_labels,
    parse_requirements,
    parse_tolerations,
)
from resourcereader.wire.kubernetes_pb2 import Pod

MAX_AFFINITY_REQUIREMENTS = 128
MAX_REQUESTED_RESOURCES = 64
_MAX_MEMBERS = 1024
_MAX_SPELLING_CHECKS = 50
_DECISIVE_KEYS = ("resources", "containers", "initContainers", "nodeSelector", "affinity", "tolerations")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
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
_SPEC_PATHS = (
    ("spec", "jobTemplate", "spec", "template", "spec"),
    ("spec", "template", "spec"),
    ("template", "spec"),
)


@dataclass(frozen=True, slots=True)
class Term:
    labels: Selector = ()
    name: Selector = ()
    """Requirements on the node's name."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Demand:
    request: Amounts
    selector: Term
    affinity: tuple[Term, ...] | None
    """One of them must hold. None if the pod has no required node affinity."""
    tolerations: tuple[Toleration, ...]
    not_evaluated: tuple[str, ...]


def pod_spec_path(manifest: object) -> tuple[str, ...] | None:
    """Where the pod's spec is in a Pod, or in any kind that has a pod template."""
    if isinstance(manifest, dict) and manifest.get("kind") == "Pod":
        return ("spec",)
    return next((path for path in _SPEC_PATHS if _dig(manifest, *path, "containers") is not None), None)


def demand_of(manifest: object) -> Demand:
    if (path := pod_spec_path(manifest)) is None:
        raise InputError("is neither a Pod nor a workload with a pod template")
    return _at(manifest, path, lambda spec: _demand(spec, manifest))


def _demand(spec: object, manifest: object) -> Demand:
    fields, pod = Fields(spec), Pod()
    if not fields.require("containers", list_of(as_mapping, limit=_MAX_MEMBERS)):
        raise InputError("has no containers")
    _refuse_misspellings(spec)
    fill(pod.spec, spec)
    request = effective_request(pod)
    if len(request) > MAX_REQUESTED_RESOURCES:
        raise InputError(f"asks for more than {MAX_REQUESTED_RESOURCES} kinds of resource")
    pinned = (
        (Requirement("metadata.name", "In", frozenset([pod.spec.nodeName])),) if pod.spec.nodeName else ()
    )
    affinity = ("affinity", "nodeAffinity", _REQUIRED)
    return Demand(
        request=request,
        selector=Term(fields.get("nodeSelector", parse_labels, ()), pinned),
        affinity=None
        if _dig(spec, *affinity) is None
        else _at(spec, (*affinity, "nodeSelectorTerms"), _terms),
        tolerations=fields.get("tolerations", parse_tolerations, ()),
        not_evaluated=tuple(_not_evaluated(spec, manifest)),
    )


def _refuse_misspellings(spec: object) -> None:
    """Where a key that is passed over would make far more replicas seem to fit."""

    def only(*known: str) -> Callable[[object], Fields]:
        return lambda value: Fields(
            {key: each for key, each in as_mapping(value).items() if each is not None}, known
        )

    def check_resources(holder: object) -> None:
        _refuse_near_misses(holder)
        Fields(holder).get("resources", only("requests", "limits", "claims"), None)

    def check_affinity(value: object) -> None:
        kinds = ("nodeAffinity", "podAffinity", "podAntiAffinity")
        affinity = only(*kinds)(value)
        for kind in kinds:
            affinity.get(kind, only(_REQUIRED, _REQUIRED.replace("required", "preferred")), None)

    check_resources(spec)
    for key in ("containers", "initContainers"):
        Fields(spec).get(key, list_of(check_resources, limit=_MAX_MEMBERS), ())
    Fields(spec).get("affinity", check_affinity, None)


def _refuse_near_misses(holder: object) -> None:
    """Other unknown keys pass, since Kubernetes keeps adding some."""
    for key in islice(as_mapping(holder), _MAX_SPELLING_CHECKS):
        if key not in _DECISIVE_KEYS and (meant := _decisive_key_like(key[:MAX_NAME_LENGTH])):
            with Inside(key):
                raise InputError(f"unknown key; did you mean {meant!r}?")


@lru_cache(maxsize=256)
def _decisive_key_like(key: str) -> str | None:
    return closest(key, _DECISIVE_KEYS, cutoff=0.85)


def _terms(value: object) -> tuple[Term, ...]:
    terms = list_of(_term, limit=MAX_AFFINITY_REQUIREMENTS)(value)
    if sum(len(term.labels) + len(term.name) for term in terms) > MAX_AFFINITY_REQUIREMENTS:
        raise InputError(f"has more than {MAX_AFFINITY_REQUIREMENTS} requirements")
    # To the scheduler, an empty term matches no node.
    return tuple(term for term in terms if term != Term())


def _term(value: object) -> Term:
    fields = Fields(value, ("matchExpressions", "matchFields"))
    name = fields.get("matchFields", parse_requirements, ())
    if any(each.key != "metadata.name" or each.operator not in ("In", "NotIn") for each in name):
        with Inside("matchFields"):
            raise InputError("can only test metadata.name, with In or NotIn")
    return Term(fields.get("matchExpressions", parse_requirements, ()), name)


def _not_evaluated(spec: object, manifest: object) -> Iterator[str]:
    ports = [
        port
        for key in ("containers", "initContainers")
        for each in _members(spec, key)
        for port in _members(each, "ports")
    ]
    on_host_network = Fields(spec).get("hostNetwork", as_boolean, False)
    volumes = _members(spec, "volumes")
    spreads = _members(spec, "topologySpreadConstraints")
    constraints = {
        "pod affinity": _dig(spec, "affinity", "podAffinity", _REQUIRED),
        "pod anti-affinity": _dig(spec, "affinity", "podAntiAffinity", _REQUIRED),
        "topology spread": any(each.get("whenUnsatisfiable") != "ScheduleAnyway" for each in spreads),
        "host ports": any(on_host_network or str(port.get("hostPort") or 0) != "0" for port in ports),
        "volumes": any(each.keys() - _UNCONSTRAINED_VOLUMES for each in volumes)
        or _dig(manifest, "spec", "volumeClaimTemplates"),
        "resource claims": _dig(spec, "resourceClaims"),
        "runtime class": _dig(spec, "runtimeClassName"),
        "scheduling gates": _dig(spec, "schedulingGates"),
        "another scheduler": _dig(spec, "schedulerName") not in (None, "", "default-scheduler"),
        "one pod a node": _dig(manifest, "kind") == "DaemonSet",
    }
    return (name for name, present in constraints.items() if present)


def _members(value: object, key: str) -> Sequence[dict[str, object]]:
    return Fields(value).get(key, list_of(as_mapping, limit=_MAX_MEMBERS), ())


def _dig(value: Any, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _at(value: object, path: Sequence[str], parse: Callable[[object], V]) -> V:
    if not path:
        return parse(value)
    return Fields(value).require(path[0], lambda inner: _at(inner, path[1:], parse))
