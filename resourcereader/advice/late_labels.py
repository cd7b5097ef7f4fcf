"""The labels that a workload's controller gives its pods, beyond those in the template."""

from collections.abc import Collection

_NEW = "(new)"
"""The replicas are taken for a new revision or run, whose value no pod has yet."""
_JOB_NAMES = ("job-name", "batch.kubernetes.io/job-name")
_JOB_IDS = ("controller-uid", "batch.kubernetes.io/controller-uid")
_SAME_ON_ALL = {
    "Deployment": ("pod-template-hash",),
    "StatefulSet": ("controller-revision-hash",),
    "Job": _JOB_NAMES + _JOB_IDS,
    "CronJob": _JOB_NAMES + _JOB_IDS,
}
_ONE_FOR_EACH = {
    "StatefulSet": ("statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"),
    "Job": ("batch.kubernetes.io/job-completion-index",),
    "CronJob": ("batch.kubernetes.io/job-completion-index",),
}
_KNOWN_KINDS = ("", "Pod", "PodTemplate", "ReplicaSet", "ReplicationController", "DaemonSet", *_SAME_ON_ALL)


def known_labels(kind: str, name: str) -> dict[str, str]:
    named = dict.fromkeys(_JOB_NAMES, name) if kind == "Job" and name else {}
    return dict.fromkeys(_SAME_ON_ALL.get(kind, ()), _NEW) | named


def may_be_added(key: str, kinds: Collection[str]) -> bool:
    """With a value that we cannot know. An operator's own labels have its domain in front."""
    if any(kind not in _KNOWN_KINDS for kind in kinds):
        return "/" in key and not key.startswith("app.kubernetes.io/")
    return any(key in _ONE_FOR_EACH.get(kind, ()) for kind in kinds)
