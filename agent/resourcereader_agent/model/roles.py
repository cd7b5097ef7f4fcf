"""Koordinator's classes and priorities of a pod."""

from resourcereader_agent.model.objects import AgentPod

SLO_CLASSES = {
    "LSE": "lsrClass",
    "LSR": "lsrClass",
    "LS": "lsClass",
    "BE": "beClass",
    "SYSTEM": "systemClass",
}
"""The part of `resourceQOSStrategy` for each class."""

_BY_KUBERNETES_CLASS = {"Guaranteed": "LSR", "Burstable": "LS", "BestEffort": "BE"}
_PRIORITIES = {"koord-prod": 9500, "koord-mid": 7500, "koord-batch": 5500, "koord-free": 3500}


def labelled_class(pod: AgentPod) -> str:
    """Empty if it has none. A borrower of either convention counts as labelled BE."""
    label = pod.labels.get("koordinator.sh/qosClass", "")
    return "BE" if pod.is_borrower else label if label in SLO_CLASSES else ""


def effective_class(pod: AgentPod) -> str:
    return labelled_class(pod) or _BY_KUBERNETES_CLASS.get(pod.qos_class, "LS")


def effective_priority(pod: AgentPod) -> int:
    implied = _PRIORITIES["koord-batch" if effective_class(pod) == "BE" else "koord-prod"]
    return pod.priority or _PRIORITIES.get(pod.labels.get("koordinator.sh/priority-class", ""), implied)


def is_best_effort(pod: AgentPod) -> bool:
    """Whether its usage is left out of the owners' when the borrowers' CPU budget is worked out."""
    return pod.is_borrower or pod.qos_class == "BestEffort"
