"""The one answer to what a pod is to the agent: borrower or owner, its class, and whether it may be evicted.

Volcano and Koordinator mark pods in different ways. Nothing else here reads those marks. A borrower is
written by another organisation, so no mark or priority of its own exempts it from anything.
"""

from typing import TYPE_CHECKING, NamedTuple

from resourcereader.model import borrowers
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.eviction_rule import EvictionRule

if TYPE_CHECKING:
    from resourcereader_agent.model.objects import AgentPod

MIRROR_ANNOTATION = "kubernetes.io/config.mirror"

_POLICY_ANNOTATION = "koordinator.sh/eviction-policy"
_QOS_LEVELS = {"LC": 2, "HLS": 2, "LS": 1, "BE": -1}
_CLASSES = ("LSE", "LSR", "LS", "BE", "SYSTEM")
BY_KUBERNETES_CLASS = {"Guaranteed": "LSR", "Burstable": "LS", "BestEffort": "BE"}
_PRIORITIES = {"koord-prod": 9500, "koord-mid": 7500, "koord-batch": 5500, "koord-free": 3500}
_SYSTEM_CRITICAL_PRIORITY = 2_000_000_000


class Role(NamedTuple):
    is_borrower: bool
    is_critical: bool
    """An owner that is static or has a system priority, and is never evicted. No borrower is critical."""
    qos_level: int
    """Volcano's: below 0 is offline."""
    labelled_class: str
    """Koordinator's, or empty. A borrower of either convention counts as labelled BE."""
    effective_class: str
    priority: int
    """Its own, or else the one that its labels or its class imply."""
    sub_priority: int


def role_of(pod: "AgentPod") -> Role:
    level = _QOS_LEVELS.get(pod.annotations.get(borrowers.VOLCANO_LEVEL, ""), 0)
    label = pod.labels.get(borrowers.KOORDINATOR_CLASS, "")
    is_borrower = pod.dropped_its_mark or borrowers.is_borrower(pod.labels, pod.annotations, pod.requests)
    labelled = "BE" if is_borrower else label if label in _CLASSES else ""
    effective = labelled or BY_KUBERNETES_CLASS.get(pod.qos_class, "LS")
    implied = _PRIORITIES["koord-batch" if effective == "BE" else "koord-prod"]
    source = pod.annotations.get("kubernetes.io/config.source", "api")
    is_static = MIRROR_ANNOTATION in pod.annotations or source != "api"
    return Role(
        is_borrower=is_borrower,
        is_critical=not is_borrower and (is_static or pod.priority >= _SYSTEM_CRITICAL_PRIORITY),
        qos_level=level,
        labelled_class=labelled,
        effective_class=effective,
        priority=pod.priority
        or _PRIORITIES.get(pod.labels.get("koordinator.sh/priority-class", ""), implied),
        sub_priority=_number(pod.labels.get("koordinator.sh/priority", "0")),
    )


def counts_for(pod: "AgentPod", rule: EvictionRule) -> bool:
    """Whether the rule is about this pod, evictable or not."""
    if rule.up_to_priority is not None:
        return pod.role.priority <= rule.up_to_priority
    return borrows(pod, only_best_effort=rule.only_best_effort)


def borrows(pod: "AgentPod", *, only_best_effort: bool) -> bool:
    return pod.is_borrower and (pod.qos_class == "BestEffort" or not only_best_effort)


def may_be_evicted(pod: "AgentPod", rule: EvictionRule | None = None) -> bool:
    """With no rule, as by a plugin: whether it may be evicted at all."""
    if pod.role.is_critical:
        return False
    return rule is None or (counts_for(pod, rule) and _consents(pod, rule))


def justifies_taint(pod: "AgentPod", now: float) -> bool:
    """A borrower that is stuck terminating must not keep owners off the node."""
    return pod.is_borrower and (pod.deleted_by is None or pod.deleted_by > now)


def _consents(pod: "AgentPod", rule: EvictionRule) -> bool:
    if rule.up_to_priority is None:
        return True
    if pod.labels.get("koordinator.sh/eviction-enabled") != "true":
        return False
    if _POLICY_ANNOTATION not in pod.annotations:
        return True
    # An annotation that cannot be read permits no rule.
    return rule.name in (annotated(pod, _POLICY_ANNOTATION, tuple[str, ...]) or ())


def _number(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        return 0
