"""Finds pod templates by their shape, in any kind and at any depth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from resourcereader.advice.late_labels import known_labels
from resourcereader.documents.typed.complaints import FieldError, Inside, closest
from resourcereader.documents.typed.reader import in_range
from resourcereader.documents.typed.values import as_integer
from resourcereader.model.errors import InputError

Path = tuple[str | int, ...]

# Like `replicas`, each multiplies the pods of the templates below: of a Job, Ray, Kubeflow, Kueue and Spark.
_COUNTS = ("parallelism", "numOfHosts", "count", "instances")
_NOT_WANTED = ("status", "metadata")


@dataclass(frozen=True, slots=True)
class Template:
    path: Path
    """Of the pod's spec."""
    ancestors: tuple[Any, ...]
    """From the object itself down to what holds the spec."""
    spec: Any

    @property
    def metadata(self) -> Mapping[str, Any]:
        written = self.ancestors[-1].get("metadata") if isinstance(self.ancestors[-1], dict) else None
        return written if isinstance(written, dict) else {}

    @property
    def namespace(self) -> str:
        """The object's own."""
        written = self.ancestors[0].get("metadata") if isinstance(self.ancestors[0], dict) else None
        return str(written.get("namespace") or "") if isinstance(written, dict) else ""

    @property
    def controllers_labels(self) -> dict[str, str]:
        labels: dict[str, str] = {}
        for each in self._holders:
            name = each["metadata"].get("name") if isinstance(each.get("metadata"), dict) else None
            labels |= known_labels(str(each.get("kind")), name if isinstance(name, str) else "")
        return labels

    @property
    def kinds(self) -> list[str]:
        """Of the objects that hold it. The RPC's short form lists them as `madeBy`."""
        named = (each.get(key) for each in self._holders for key in ("kind", "madeBy"))
        return [kind for each in named if isinstance(each, str) for kind in each.split()]

    @property
    def names(self) -> list[str]:
        """What a person would call it: the names of the groups that hold it, and the keys that lead to it."""
        named = (each.get("name") or each.get("groupName") for each in self._holders[1:])
        keys = (key for key in self.path if isinstance(key, str) and key not in ("spec", "template"))
        return [*keys, *(name for name in named if isinstance(name, str))]

    @property
    def is_one_a_node(self) -> bool:
        return any(each.get("kind") == "DaemonSet" for each in self._holders)

    @property
    def claims_volumes(self) -> bool:
        return any(each.get("volumeClaimTemplates") for each in self._holders)

    @property
    def pods_wanted(self) -> int:
        if self.is_one_a_node:
            raise InputError("a DaemonSet has no number of replicas, so --whole cannot place it")
        wanted = 1
        # An operator's kind may have its count and its containers side by side.
        holders = self.ancestors if self.path[-2:] == ("template", "spec") else (*self.ancestors, self.spec)
        for depth, (holder, key) in enumerate(zip(holders, (*self.path, ""), strict=False)):
            with Inside(*self.path[:depth]):
                wanted *= _factor(holder, key) if isinstance(holder, dict) else 1
        return wanted

    @property
    def _holders(self) -> list[dict[str, Any]]:
        return [each for each in self.ancestors if isinstance(each, dict)]


def _factor(holder: Mapping[str, Any], next_key: str | int) -> int:
    def number(key: str, default: int = 1) -> int:
        with Inside(key):
            return default if holder.get(key) is None else in_range(as_integer(holder[key]), 0, None)

    if "replicas" not in holder and (slip := closest("replicas", list(map(str, holder))[:100], cutoff=0.85)):
        raise FieldError(Inside(slip).path, "unknown key; did you mean 'replicas'?")
    factor = max(number("replicas"), number("minReplicas", 0))
    for key in _COUNTS:
        factor *= number(key)
    if next_key == "workerTemplate":
        # A LeaderWorkerSet's size counts the leader, which is a worker too unless it has its own template.
        factor *= max(0, number("size") - bool(holder.get("leaderTemplate")))
    return min(factor, number("completions", factor))


def templates_in(item: object) -> list[Template]:
    if isinstance(item, dict) and item.get("kind") == "Pod":
        return [Template(("spec",), (item,), item.get("spec"))]
    try:
        return list(_below(item, (), ()))
    except RecursionError:
        raise InputError("is nested too deeply") from None


def _below(value: object, path: Path, ancestors: tuple[Any, ...]) -> Iterator[Template]:
    if isinstance(value, dict) and ancestors and _is_pod_spec(value, path):
        yield Template(path, ancestors, value)
    elif isinstance(value, dict | list):
        for key, member in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(member, dict | list) and key not in _NOT_WANTED:
                yield from _below(member, (*path, key), (*ancestors, value))


def _is_pod_spec(value: Mapping[str, Any], path: Path) -> bool:
    """In the usual place, a broken one counts too. Passing it over could give the answer for another."""
    containers = value.get("containers")
    if path[-2:] == ("template", "spec"):
        return (
            containers is not None
            or closest("containers", list(map(str, value))[:100], cutoff=0.85) is not None
        )
    return isinstance(containers, list) and any(isinstance(each, dict) for each in containers)
