"""What becomes of one pod."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from resourcereader.apis.liqo.objects import Slice
from resourcereader.kube.objects.namespaces import Namespace
from resourcereader.model.liqo_labels import (
    ALLOWED,
    CAPACITY_LABEL,
    IDLE,
    ORIGIN_LABELS,
    TICKET_ANNOTATION,
    origin_of,
)
from resourcereader.model.resources import BATCH_OVERLAPS
from resourcereader.model.text import quoted
from resourcereader.peer_pods.conversion import as_borrower, requested_names
from resourcereader.policy.sharing import Sharing
from resourcereader_server.admission import confinement
from resourcereader_server.admission.batch_warnings import batch_warnings
from resourcereader_server.admission.downward_api import DownwardValues
from resourcereader_server.admission.pool_choice import Hints, choose, open_pools
from resourcereader_server.admission.review import Object, RefusalError, Seated, Verdict, operations

PASSED = Verdict("passed")
_NO_IDLE_POOL = f"the peer may use no idle pool, so the selector {CAPACITY_LABEL} keeps this pod Pending"


@dataclass(frozen=True, kw_only=True)
class Terms:
    """All that a decision depends on, besides the pod and its namespace."""

    sharing: Sharing
    slices_of: Callable[[str], Sequence[Slice]]
    is_reclaimed: Callable[[str], bool] = lambda _: False
    priority_class: str | None = None


def labels_of(pod: Object) -> Mapping[str, str]:
    return pod["metadata"].get("labels") or {}


def peer_of(pod: Object, namespace: Namespace) -> str:
    """Empty for a local pod."""
    claimed = {labels_of(pod)[key] for key in ORIGIN_LABELS if key in labels_of(pod)}
    if len(claimed) > 1:
        raise RefusalError(f"the labels {' and '.join(ORIGIN_LABELS)} name different peers")
    if claimed and namespace.is_of_another(origin := claimed.pop()):
        raise RefusalError(
            f"the origin label says {quoted(origin)}, in a namespace of the peer {quoted(namespace.peer)}"
        )
    return origin_of(labels_of(pod)) or ("" if namespace.is_tenants else namespace.peer)


def on_create(pod: Object, namespace: Namespace, terms: Terms) -> Verdict:
    spec = pod["spec"]
    warnings = list(batch_warnings(spec))
    if peer := peer_of(pod, namespace):
        return _for_peer(pod, peer, terms, warnings)
    if namespace.capacity == IDLE or (namespace.capacity, labels_of(pod).get(CAPACITY_LABEL)) == (
        ALLOWED,
        IDLE,
    ):
        return _changed(pod, {}, {}, borrows=True, warnings=warnings)
    return Verdict("passed", warnings=warnings)


def _for_peer(pod: Object, peer: str, terms: Terms, warnings: list[str]) -> Verdict:
    spec, labels = pod["spec"], labels_of(pod)
    if terms.is_reclaimed(peer):
        raise RefusalError(f"the provider has reclaimed all capacity from the peer {quoted(peer)}")
    if spec.get("nodeName"):
        raise RefusalError("a peer's pod cannot name its node; remove spec.nodeName")
    selector, requested = spec.get("nodeSelector") or {}, requested_names(spec)
    has_selector = selector.get(CAPACITY_LABEL) == IDLE
    # The first pass removes the selector, and the second must choose the same pool.
    is_converted = not requested.isdisjoint(BATCH_OVERLAPS) and not operations("", spec, as_borrower(spec))
    hints = Hints(
        labels=labels, node_selector=selector, requested=requested, asks_for_idle=has_selector or is_converted
    )
    seat = choose(terms.sharing, peer, terms.slices_of(peer), hints)
    nodes = confinement.nodes_of(seat.pool, terms.sharing.policy, open_pools(terms.sharing, peer), requested)
    changes = {
        "affinity": confinement.affinity_within(spec, nodes),
        "tolerations": confinement.tolerations_in(spec, seat.pool, requested),
        **confinement.harmless_priority(spec, terms.priority_class),
    }
    # Offers and the agent know a peer's pod by this label.
    metadata = {} if origin_of(labels) else {"labels": {**labels, ORIGIN_LABELS[0]: peer}}
    if has_selector and not seat.is_idle:
        warnings.append(_NO_IDLE_POOL)
    verdict = _changed(pod, metadata, changes, borrows=seat.is_idle, warnings=warnings)
    return replace(
        verdict, seated=Seated(peer, seat.pool, {**pod["metadata"], **metadata}, {**spec, **changes})
    )


def with_ticket(verdict: Verdict, seated: Seated, ticket: str) -> Verdict:
    annotations = {**(seated.metadata.get("annotations") or {}), TICKET_ANNOTATION: ticket}
    return replace(
        verdict,
        patch=[*verdict.patch, *operations("/metadata", seated.metadata, {"annotations": annotations})],
    )


def _changed(
    pod: Object, metadata: dict[str, Any], changes: dict[str, Any], *, borrows: bool, warnings: list[str]
) -> Verdict:
    spec = pod["spec"]
    if borrows:
        downward = DownwardValues(spec)
        changes |= downward.changes()
        changes |= as_borrower({**spec, **changes})
        if (selector := spec.get("nodeSelector") or {}).get(CAPACITY_LABEL) == IDLE:
            changes["nodeSelector"] = {
                key: selector[key] for key in selector if key != CAPACITY_LABEL
            } or None
        if downward.annotations:
            metadata["annotations"] = (pod["metadata"].get("annotations") or {}) | downward.annotations
    patch = [*operations("/metadata", pod["metadata"], metadata), *operations("/spec", spec, changes)]
    return Verdict("borrower" if borrows else "firm", patch, warnings)


def on_update(pod: Object, old: Object, namespace: Namespace) -> Verdict:
    """Only a change is judged, so that a pod from before the webhook can still lose its finalizers."""
    was = origin_of(labels_of(old))
    if any(labels_of(pod).get(key) != labels_of(old).get(key) for key in ORIGIN_LABELS):
        peer_of(pod, namespace)
        if was and origin_of(labels_of(pod)) != was:
            raise RefusalError(f"the pod is of the peer {quoted(was)}, and its origin label cannot change")
    had = old["spec"].get("tolerations") or []
    added = [each for each in pod["spec"].get("tolerations") or () if each not in had]
    if (was or (namespace.peer and not namespace.is_tenants)) and not all(
        map(confinement.opens_no_node, added)
    ):
        raise RefusalError("a peer's pod cannot gain a toleration that opens a tainted node")
    return PASSED


def on_status(pod: Object, old: Object) -> Verdict:
    """A container may exit with 0 when it is evicted. Liqo would tell the consumer that its Job is done."""
    status = pod.get("status") or {}
    is_disrupted = any(
        (each.get("type"), each.get("status")) == ("DisruptionTarget", "True")
        for each in status.get("conditions") or ()
    )
    ends_well = status.get("phase") == "Succeeded" != (old.get("status") or {}).get("phase")
    if not (
        ends_well and is_disrupted and pod["metadata"].get("deletionTimestamp") and origin_of(labels_of(pod))
    ):
        return PASSED
    failed = {
        "phase": "Failed",
        "reason": "Evicted",
        "message": "The provider evicted the pod before it had finished.",
    }
    return Verdict("failed", operations("/status", status, failed))
