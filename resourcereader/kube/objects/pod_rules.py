"""A stored pod's host ports and required anti-affinity."""

from collections.abc import Iterator

from resourcereader.model.pod_rules import ANY_ADDRESS, HostPort, PodTerm
from resourcereader.model.selectors import Requirement, Selector
from resourcereader.wire.kubernetes_pb2 import LabelSelector, PodSpec

_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def host_ports(spec: PodSpec) -> Iterator[HostPort]:
    """An init container that is no sidecar holds none."""
    sidecars = (each for each in spec.initContainers if each.restartPolicy == "Always")
    for port in (port for each in (*spec.containers, *sidecars) for port in each.ports):
        # The API server makes the same substitution.
        if (number := port.hostPort or port.containerPort * spec.hostNetwork) > 0:
            yield HostPort(number, port.protocol or "TCP", port.hostIP or ANY_ADDRESS)


def repelling_terms(spec: PodSpec, namespace: str) -> Iterator[PodTerm]:
    for term in spec.affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution:
        if term.HasField("labelSelector") and (selector := _selector(term.labelSelector)) is not None:
            chosen = _selector(term.namespaceSelector) if term.HasField("namespaceSelector") else None
            yield PodTerm.of(namespace, term.topologyKey, selector, frozenset(term.namespaces), chosen)


def _selector(written: LabelSelector) -> Selector | None:
    """None for one that the API server would have refused."""
    if any(each.operator not in _OPERATORS for each in written.matchExpressions):
        return None
    return (
        *(Requirement(key, "In", frozenset([value])) for key, value in sorted(written.matchLabels.items())),
        *(Requirement(each.key, each.operator, frozenset(each.values)) for each in written.matchExpressions),
    )
