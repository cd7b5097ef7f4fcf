"""Finds slips of the pen in a hand-written node or pod.

An unknown key is no slip by itself, since Kubernetes keeps adding them. It is one if it is nearly a key that
we read, or such a key in the wrong place.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple

from resourcereader.documents.typed.complaints import MAX_SHOWN_KEY, closest
from resourcereader.kube.codec.json_objects import ONLY_FOR_FIT
from resourcereader.model.liqo_labels import NODE_TYPE_LABEL, ORIGIN_LABELS, VIRTUAL_NODE
from resourcereader.model.resources import BATCH_OVERLAPS, CPU, MEMORY, STANDARD_RESOURCES
from resourcereader.model.text import quoted
from resourcereader.wire.kubernetes_pb2 import Node, Pod, Taint

LISTS = ("List", "NodeList", "PodList")
_SCHEMAS = {"Node": Node.DESCRIPTOR, "Pod": Pod.DESCRIPTOR}
_HAVE_ONE_PLACE = frozenset(
    [
        *(
            "nodeName",
            "containers",
            "initContainers",
            "overhead",
            "resources",
            "requests",
            "limits",
            CPU,
            MEMORY,
        ),
        *(
            "taints",
            "unschedulable",
            "allocatable",
            "conditions",
            "phase",
            "labels",
            "namespace",
            "spec",
            "status",
        ),
    ]
)
_ALSO_VALID = {("NodeStatus", "phase"), ("PodCondition", "status")}
_CHOICES = {
    ("Taint", "effect"): ("NoSchedule", "NoExecute", "PreferNoSchedule"),
    ("NodeCondition", "status"): ("True", "False", "Unknown"),
    ("PodStatus", "phase"): ("Pending", "Running", "Succeeded", "Failed", "Unknown"),
    ("Container", "restartPolicy"): ("Always", "Never", "OnFailure"),
}
_WORDS = {
    ("NodeCondition", "type"): ("Ready",),
    ("PodCondition", "type"): ("PodResizePending",),
    ("PodCondition", "reason"): ("Infeasible",),
}
"""Fields that take any text, of which we heed these."""
_LABELS = (NODE_TYPE_LABEL, *ORIGIN_LABELS)


class Slip(NamedTuple):
    path: str
    cause: str


_Look = Callable[[Any], Sequence[Slip]]


def slips_in(item: Mapping[str, Any], kind: str) -> tuple[Slip, ...]:
    """A node or a pod must have been through `fill`, which checks its types."""
    version = item.get("apiVersion")
    if version not in ("v1", None):
        is_misspelt = (kind in _SCHEMAS or kind in LISTS) and "." not in str(version).partition("/")[0]
        return (
            (Slip(".apiVersion", f"{quoted(str(version))} is passed over; did you mean 'v1'?"),)
            if is_misspelt
            else ()
        )
    if kind in LISTS:
        return tuple(Slip(f".{key}", _passed_over("items")) for key in item if _meant(key, ("items",)))
    if kind not in _SCHEMAS:
        meant = _meant(kind, (*_SCHEMAS, *LISTS), 0.66)
        return (Slip(".kind", f"{quoted(kind)} {_passed_over(meant)}"),) if meant else ()
    slips = tuple(_in_message(item, _SCHEMAS[kind]))
    if (
        (item.get("status") or {}).get("phase") == "Running"
        and kind == "Pod"
        and not slips
        and not (item.get("spec") or {}).get("nodeName")
    ):
        return (Slip(".spec.nodeName", "is missing, so this running pod counts nowhere"),)
    return slips


def _in_message(document: Mapping[str, Any], schema: Any) -> list[Slip]:
    slips: list[Slip] = []
    for key, look in _looks_for(schema, tuple(document)):
        if (value := document[key]) is not None and (found := look(value)):
            slips += (Slip(f".{key[:MAX_SHOWN_KEY]}{path}", cause) for path, cause in found)
    if schema is Taint.DESCRIPTOR and not document.get("effect"):
        slips.append(Slip(".effect", "is missing, so the taint keeps nothing away"))
    return slips


@lru_cache(maxsize=1024)
def _looks_for(schema: Any, keys: tuple[str, ...]) -> Sequence[tuple[str, _Look]]:
    """The objects of a dump have the same few sets of keys, so this is worked out seldom."""
    return [(key, look) for key in keys if (look := _look_at(schema, key))]


def _look_at(schema: Any, key: str) -> _Look | None:
    place, field = (schema.name, key), schema.fields_by_name.get(key)
    if key in ONLY_FOR_FIT:
        return None
    if field is None:
        if meant := _meant(key, tuple(name for name in schema.fields_by_name if name not in ONLY_FOR_FIT)):
            return lambda _: [Slip("", _passed_over(meant))]
        is_misplaced = key in _HAVE_ONE_PLACE and place not in _ALSO_VALID
        return (lambda _: [Slip("", "is in the wrong place, and is passed over")]) if is_misplaced else None
    if field.message_type is None:
        return partial(_in_text, place) if place in _CHOICES or place in _WORDS else None
    if key == "labels":
        return _in_labels
    if field.message_type.GetOptions().map_entry:
        return lambda amounts: _in_resource_names(tuple(amounts))
    return partial(_in_list if field.is_repeated else _in_message, schema=field.message_type)


def _in_list(members: Sequence[Mapping[str, Any]], schema: Any) -> list[Slip]:
    return [
        Slip(f"[{index}]{path}", cause)
        for index, member in enumerate(members)
        for path, cause in _in_message(member, schema)
    ]


def _in_text(place: tuple[str, str], value: object) -> list[Slip]:
    text = str(value)
    if choices := _CHOICES.get(place):
        # A node's status may be a bare `true`.
        is_known = (text.capitalize() if place[1] == "status" else text) in (*choices, "")
        return [] if is_known else [Slip("", f"{quoted(text)} is none of {', '.join(choices)}")]
    meant = _meant(text, _WORDS[place])
    return [Slip("", f"{quoted(text)} {_passed_over(meant)}")] if meant else []


def _in_labels(labels: Mapping[str, object]) -> list[Slip]:
    slips = _in_keys([key for key in labels if "liqo" in key.lower()], _LABELS, 0.93)
    if _meant(str(labels.get(NODE_TYPE_LABEL, "")), (VIRTUAL_NODE,)):
        slips.append(Slip(f".{NODE_TYPE_LABEL}", _passed_over(VIRTUAL_NODE)))
    return slips


@lru_cache(maxsize=1024)
def _in_resource_names(names: tuple[str, ...]) -> Sequence[Slip]:
    plain = _in_keys([name for name in names if "/" not in name], STANDARD_RESOURCES, 0.66)
    return plain + _in_keys([name for name in names if "/" in name], tuple(BATCH_OVERLAPS), 0.93)


def _in_keys(keys: Sequence[str], known: tuple[str, ...], likeness: float) -> list[Slip]:
    return [
        Slip(f".{key}", f"did you mean {meant!r}?") for key in keys if (meant := _meant(key, known, likeness))
    ]


@lru_cache(maxsize=1024)
def _meant(word: str, known: tuple[str, ...], likeness: float = 0.75) -> str | None:
    """Kubernetes has real keys that add a word to another, such as `restartPolicyRules`. A slip adds less."""
    about_as_long = [each for each in known if abs(len(each) - len(word)) <= 2]
    return None if word in known else closest(word, about_as_long, cutoff=likeness)


def _passed_over(meant: str) -> str:
    return f"is passed over; did you mean {meant!r}?"
