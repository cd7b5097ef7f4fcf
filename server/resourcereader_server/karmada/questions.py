"""Reads Karmada's messages as pods."""

from collections.abc import Iterable

from google.protobuf.json_format import MessageToDict

from resourcereader.advice.demand import Demand, demand_of
from resourcereader.advice.together import Part
from resourcereader.model.errors import InputError
from resourcereader.wire.karmada_pb2 import Assumed, Component, Replica

MAX_COMPONENTS = 256
"""With those of the assumed workloads."""


def demand_of_replica(replica: Replica | Component.Member, namespace: str) -> Demand:
    """Karmada 1.18 sends each part in both forms, so the newer is taken and never the sum."""
    nodes = replica.nodes
    requests = {name: amount.string for name, amount in (replica.requests or replica.old_requests).items()}
    spec = {
        "containers": [{"resources": {"requests": requests}}],
        "nodeSelector": dict(nodes.selector),
        "tolerations": list(map(MessageToDict, nodes.tolerations or nodes.old_tolerations)),
    }
    # Karmada's own estimator takes an empty one for none.
    if (
        required := nodes.affinity if nodes.affinity.node_selector_terms else nodes.old_affinity
    ).node_selector_terms:
        spec["affinity"] = {
            "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": MessageToDict(required)}
        }
    return demand_of({"kind": "Pod", "metadata": {"namespace": namespace}, "spec": spec})


def parts_of(components: Iterable[Component], namespace: str) -> list[Part]:
    return [
        Part(each.name, each.replicas, demand_of_replica(each.replica, namespace))
        for each in components
        if each.replicas > 0
    ]


def assumed_parts(workloads: Iterable[Assumed], besides: int) -> list[Part]:
    if besides + sum(len(each.components) for each in workloads) > MAX_COMPONENTS:
        raise InputError(f"the request has more than {MAX_COMPONENTS} components")
    return [part for each in workloads for part in parts_of(each.components, each.namespace)]
