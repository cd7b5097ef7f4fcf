"""Finds slips of the pen in a hand-written node or pod.

An unknown key is no slip by itself, since Kubernetes keeps adding them. It is one if it is nearly a key that
we read, or such a key in the wrong place.
"""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from resourcereader.documents.typed.complaints import MAX_SHOWN_KEY, closest
from resourcereader.model.liqo_labels import NODE_TYPE_LABEL, ORIGIN_LABELS, VIRTUAL_NODE
from resourcereader.model.resources import BATCH_OVERLAPS, CPU, MEMORY, STANDARD_RESOURCES
from resourcereader.model.text import quoted
from resourcereader.wire.kubernetes_pb2 import Node, Pod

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


def _in_message(document: Mapping[str, Any], schema: Any) -> Iterator[Slip]:
    for key, value in document.items():
        if (rule := _rule_for(schema, key)) is None or value is None:
            continue
        if isinstance(rule, str):
            yield Slip(f".{key[:MAX_SHOWN_KEY]}", rule)
        else:
            yield from (Slip(f".{key}{path}", cause) for path, cause in _in_field(value, schema.name, rule))
    if schema.name == "Taint" and not document.get("effect"):
        yield Slip(".effect", "is missing, so the taint keeps nothing away")


@lru_cache(maxsize=1024)
def _rule_for(schema: Any, key: str) -> Any:
    """The field to look into, or what is wrong with the key, or None."""
    place = (schema.name, key)
    if field := schema.fields_by_name.get(key):
        return field if field.message_type or place in _CHOICES or place in _WORDS else None
    if meant := _meant(key, tuple(schema.fields_by_name)):
        return _passed_over(meant)
    return (
        "is in the wrong place, and is passed over"
        if key in _HAVE_ONE_PLACE and place not in _ALSO_VALID
        else None
    )


def _in_field(value: Any, parent: str, field: Any) -> Iterator[Slip]:
    if choices := _CHOICES.get((parent, field.name)):
        # A node's status may be a bare `true`.
        if (str(value).capitalize() if field.name == "status" else value) not in (*choices, ""):
            yield Slip("", f"{quoted(str(value))} is none of {', '.join(choices)}")
    elif field.message_type is None:
        if meant := _meant(str(value), _WORDS[parent, field.name]):
            yield Slip("", f"{quoted(str(value))} {_passed_over(meant)}")
    elif field.name == "labels":
        yield from _in_keys([key for key in value if "liqo" in key.lower()], _LABELS, 0.93)
        if _meant(str(value.get(NODE_TYPE_LABEL, "")), (VIRTUAL_NODE,)):
            yield Slip(f".{NODE_TYPE_LABEL}", _passed_over(VIRTUAL_NODE))
    elif isinstance(value, list):
        for index, member in enumerate(value):
            yield from (
                Slip(f"[{index}]{path}", cause) for path, cause in _in_message(member, field.message_type)
            )
    elif field.is_repeated:
        yield from _in_keys([key for key in value if "/" not in key], STANDARD_RESOURCES, 0.66)
        yield from _in_keys([key for key in value if "/" in key], tuple(BATCH_OVERLAPS), 0.93)
    else:
        yield from _in_message(value, field.message_type)


def _in_keys(keys: Collection[str], known: tuple[str, ...], likeness: float) -> Iterator[Slip]:
    return (
        Slip(f".{key}", f"did you mean {meant!r}?") for key in keys if (meant := _meant(key, known, likeness))
    )


@lru_cache(maxsize=1024)
def _meant(word: str, known: tuple[str, ...], likeness: float = 0.75) -> str | None:
    """Kubernetes has real keys that add a word to another, such as `restartPolicyRules`. A slip adds less."""
    about_as_long = [each for each in known if abs(len(each) - len(word)) <= 2]
    return None if word in known else closest(word, about_as_long, cutoff=likeness)


def _passed_over(meant: str) -> str:
    return f"is passed over; did you mean {meant!r}?"
