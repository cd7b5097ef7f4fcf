"""Chooses among the pod templates in what a person hands over, and cuts them down for the RPC."""

import json
import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

from resourcereader.advice.demand import Demand, demand_from, demand_of
from resourcereader.advice.templates import Template, templates_in
from resourcereader.advice.together import MAX_PARTS, Part
from resourcereader.documents.files import naming_file
from resourcereader.documents.json_documents import JsonDocuments
from resourcereader.documents.objects import name_of, objects_in
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import Inside
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.peer_pods.delivery import ANNOTATIONS

log = logging.getLogger(__name__)

MAX_MANIFEST_MIB = 16
MAX_WORKLOAD_BYTES = 512 << 10
_MOST_NAMED = 10
_GROUPS_WITHOUT_PODS = (
    "admissionregistration",
    "apiextensions",
    "gateway.networking",
    "networking",
    "rbac.authorization",
    "scheduling",
    "storage",
)

Manifest = str | Mapping[str, object]
Names = str | Sequence[str] | None


@dataclass(frozen=True)
class _Found:
    item: Mapping[str, Any]
    template: Template
    has_siblings: bool
    has_namesake: bool = False

    @property
    def workload(self) -> str:
        plain = f"{self.item.get('kind')}/{name_of(dict(self.item))}"
        metadata = self.item.get("metadata")
        namespace = metadata.get("namespace") if isinstance(metadata, dict) else None
        return f"{namespace}/{plain}" if namespace and self.has_namesake else plain

    def is_called(self, wanted: str) -> bool:
        return f"/{self.workload}".endswith(f"/{wanted}")

    @property
    def path(self) -> str:
        return Inside(*self.template.path[:-1]).path.removeprefix(".")

    @property
    def name(self) -> str:
        return (self.template.names or [self.path])[-1]

    @property
    def label(self) -> str:
        if "kind" not in self.item:
            return self.name
        return f"{self.workload} {self.name}" if self.has_siblings else self.workload


def workload_json(manifest: Manifest, *, name: Names = None, template: str | None = None) -> str:
    """The one pod template, checked, as the RPC takes it. Objects without one are passed over."""
    first, *others = found = _chosen(_objects(manifest), name, template)
    if others:
        raise InputError(f"holds {_choices(found)}, or ask whether all fit with --whole")
    return _encoded(_checked(first))


def whole_json(manifest: Manifest, *, name: Names = None, template: str | None = None) -> str:
    """Every pod template, each with its name and its number of pods."""
    found = _chosen(items := _objects(manifest), name, template)
    _check_count(found)
    for item in () if name or template else items:
        if _may_make_pods(item) and all(each.item is not item for each in found):
            log.warning(
                "%s has no pod template, so pods that it makes are not counted",
                quoted(f"{item['kind']}/{name_of(item)}"),
            )
    return _encoded({"parts": [_counted(each) for each in found]})


def _may_make_pods(item: object) -> bool:
    """Whether it is a custom resource, whose operator could."""
    group = str(item.get("apiVersion")).partition("/")[0] if isinstance(item, dict) and "kind" in item else ""
    return "." in group and group.removesuffix(".k8s.io") not in _GROUPS_WITHOUT_PODS


def demand_of_json(text: str, *, through_liqo: bool = False) -> Demand:
    return demand_of(_decoded(text), through_liqo=through_liqo)


def parts_of_json(text: str, *, through_liqo: bool = False) -> list[Part]:
    found = _chosen([_decoded(text)], None, None)
    _check_count(found)
    return [
        Part(each.label, each.template.pods_wanted, demand_from(each.template, through_liqo=through_liqo))
        for each in found
    ]


def _objects(manifest: Manifest) -> list[Any]:
    return list(
        objects_in(
            parse_documents(manifest, last_key_wins=True) if isinstance(manifest, str) else [dict(manifest)]
        )
    )


def _chosen(items: Sequence[Any], workloads: Names, template: str | None) -> list[_Found]:
    found = [
        _Found(item, each, len(templates) > 1)
        for item in items
        for templates in [templates_in(item)]
        for each in templates
    ]
    if not found:
        raise InputError("holds no Pod, and no workload with a pod template")
    names = Counter({id(each.item): each.workload for each in found}.values())
    found = [replace(each, has_namesake=names[each.workload] > 1) for each in found]
    chosen: dict[int, _Found] = {}
    for workload in [workloads] if isinstance(workloads, str) else workloads or [""]:
        matching = {
            place: each
            for place, each in enumerate(found)
            if (not workload or each.is_called(workload))
            and template
            in (None, each.path, each.label, f"{each.workload} {each.path}", *each.template.names)
        }
        if not matching:
            wanted = " ".join(filter(None, (workload, template)))
            raise InputError(f"has no {quoted(wanted)}; it holds {_choices(found)}")
        chosen |= matching
    return list(chosen.values())


def _choices(found: Sequence[_Found]) -> str:
    labels = [each.label for each in found[: 2 * _MOST_NAMED]]
    shown = (
        f"{each.workload} {each.path}" if labels.count(each.label) > 1 else each.label
        for each in found[:_MOST_NAMED]
    )
    flags = ["--workload"] * any(each.item is not found[0].item for each in found)
    flags += ["--template"] * any(each.has_siblings for each in found)
    listed = ", ".join(quoted(each, 200) for each in shown)
    return f"{listed}; choose one with {' and '.join(flags) or '--workload'}"


def _check_count(found: Sequence[_Found]) -> None:
    if len(found) > MAX_PARTS:
        raise InputError(f"has {len(found):,} pod templates; the limit is {MAX_PARTS}")


def _counted(found: _Found) -> dict[str, object]:
    with naming_file(found.workload) if "kind" in found.item else nullcontext():
        return _checked(found) | {"name": found.label, "replicas": found.template.pods_wanted}


def _checked(found: _Found) -> dict[str, object]:
    """With only what has a bearing. It is checked first, so that a complaint names the real field."""
    template = found.template
    rules = demand_from(template).rules
    written = template.metadata.get("annotations")
    annotations = (
        {key: written[key] for key in ANNOTATIONS if key in written} if isinstance(written, dict) else {}
    )
    metadata = {"namespace": rules.namespace, "labels": rules.labels, "annotations": annotations}
    return {
        "template": {"metadata": metadata, "spec": template.spec},
        **({"madeBy": " ".join(template.kinds)} if template.kinds else {}),
        **({"kind": "DaemonSet"} if template.is_one_a_node else {}),
        **({"volumeClaimTemplates": [{}]} if template.claims_volumes else {}),
    }


def _encoded(document: object) -> str:
    try:
        text = json.dumps(document, separators=(",", ":"), default=str)
    except RecursionError:
        raise InputError("is nested too deeply") from None
    _decoded(text)
    return text


def _decoded(text: str) -> object:
    """JSON alone, and small, since a peer may send it."""
    if len(text) > MAX_WORKLOAD_BYTES:
        raise InputError(f"the workload is larger than the limit of {MAX_WORKLOAD_BYTES >> 10} KiB")
    documents = list(JsonDocuments(text, lambda item: item, last_key_wins=True))
    if len(documents) != 1:
        raise InputError("expected one JSON object")
    return documents[0]
