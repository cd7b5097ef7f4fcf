"""One key of the ConfigMap: the defaults, then the cluster's layer, then the first matching node entry."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, WRITTEN_DEFAULTS, Spec, as_stored
from resourcereader.apis.nodeslo.spec import (
    CPU_BURST,
    HOST_APPLICATIONS,
    RESOURCE_QOS,
    SPEC_TYPES,
    SYSTEM,
    THRESHOLD,
    Applications,
)
from resourcereader.apis.nodeslo.values import read_slo_layer
from resourcereader.documents.go_json import parse_json
from resourcereader.documents.merge import frozen, merge
from resourcereader.documents.nesting import count_values
from resourcereader.documents.typed.complaints import Inside, closest
from resourcereader.documents.typed.reader import GO_JSON, Dialect, read, respelt
from resourcereader.documents.typed.records import Record
from resourcereader.documents.typed.selectors import LabelSelector
from resourcereader.documents.typed.values import as_text
from resourcereader.model.errors import InputError, Warn
from resourcereader.model.selectors import Selector, check_label, matches
from resourcereader.model.text import quoted

MAX_NODE_ENTRIES = 5000
MAX_INHERITED_VALUES = 1_000_000
MAX_WARNINGS = 20
SPEC_FIELDS = {
    "resource-threshold-config": THRESHOLD,
    "resource-qos-config": RESOURCE_QOS,
    "cpu-burst-config": CPU_BURST,
    "system-config": SYSTEM,
    "host-application-config": HOST_APPLICATIONS,
}
"""By key of the ConfigMap."""
UNSET = "{}"
"""The text that an absent key is the same as."""

_Entries = Annotated[tuple[Any, ...], Meta(max_length=MAX_NODE_ENTRIES)]


class _ApplicationList(Record, frozen=True):
    applications: Applications = ()


_CLUSTER_LAYERS = {
    field: msgspec.defstruct("ClusterLayer", [("cluster_strategy", declared)], bases=(Record,))
    for field, declared in SPEC_TYPES.items()
}


class Layer(NamedTuple):
    name: str
    spec: Spec


@dataclass(frozen=True, slots=True)
class Outcome:
    layers: tuple[Layer, ...]
    spec: Spec
    """The layers merged. It holds this key's field alone, or nothing."""


@dataclass(frozen=True, slots=True)
class Section:
    text: str
    cluster: Outcome
    entries: tuple[tuple[Selector, Outcome], ...]
    warnings: tuple[str, ...]

    def outcome_for(self, labels: Mapping[str, str]) -> Outcome:
        return next(
            (outcome for selector, outcome in self.entries if matches(selector, labels)), self.cluster
        )


def parse_section(key: str, text: str) -> Section:
    """Raises unless every node that the text can apply to would get a valid spec."""
    field, warnings = SPEC_FIELDS[key], list[str]()

    def warn(message: str) -> None:
        if len(warnings) < MAX_WARNINGS:
            warnings.append(message)

    entries_key = "nodeConfigs" if field == HOST_APPLICATIONS else "nodeStrategies"
    document = respelt({} if (parsed := parse_json(text)) is None else parsed, [entries_key])
    known = respelt(document, (entries_key, "clusterStrategy", "applications"))
    for part in (entries_key, "applications" if field == HOST_APPLICATIONS else "clusterStrategy"):
        if part not in known:
            refuse_near_miss(part, known.keys() - {entries_key, "clusterStrategy"})
    written = document.pop(entries_key, None)
    cluster = _cluster_outcome(field, document, warn)
    with Inside(entries_key):
        members = () if written is None else read(_Entries, written)
    if field != HOST_APPLICATIONS and len(members) * count_values(cluster.spec) > MAX_INHERITED_VALUES:
        raise InputError(
            f"{entries_key}: its entries inherit over {MAX_INHERITED_VALUES:,} values in all; "
            "use fewer entries, or a shorter clusterStrategy"
        )
    entries: list[tuple[Selector, Outcome]] = []
    for index, member in enumerate(members):
        with Inside(entries_key, index):
            entries += _entry(field, cluster, member, f"{entries_key}[{index}]", warn)
    return Section(text, cluster, tuple(entries), tuple(warnings))


def refuse_near_miss(absent: str, unknown: Collection[str]) -> None:
    """Passing over a misspelt key or layer, like any unknown one, would send nodes back to the defaults."""
    if written := closest(absent, unknown, cutoff=0.9):
        raise InputError(f"{quoted(written)} is unknown; did you mean {absent!r}?")


def _cluster_outcome(field: str, document: object, warn: Warn) -> Outcome:
    if field == HOST_APPLICATIONS:
        return _applications("applications", read_slo_layer(_ApplicationList, document, "", warn))
    strategy = read_slo_layer(_CLUSTER_LAYERS[field], document, "", warn).get("clusterStrategy", {})
    with Inside("clusterStrategy"):
        return _strategy(
            field,
            Layer("default", {field: WRITTEN_DEFAULTS[field]}),
            Layer("clusterStrategy", {field: strategy}),
        )


def _entry(
    field: str, cluster: Outcome, written: object, path: str, warn: Warn
) -> Iterator[tuple[Selector, Outcome]]:
    values = respelt({} if written is None else written, ("name", "nodeSelector"))
    with Inside("name"):
        name = as_text(values.pop("name", None) or "")
    written_selector = values.pop("nodeSelector", None)
    layer = read_slo_layer(
        _ApplicationList if field == HOST_APPLICATIONS else SPEC_TYPES[field], values, path, warn
    )
    try:
        selector = entry_selector(written_selector)
    except InputError as error:
        warn(f"{path}.nodeSelector: {error}; the entry matches no node")
        return
    label = f"{path} ({name[:100]})" if name else path
    if field == HOST_APPLICATIONS:
        yield selector, _applications(label, layer)
    else:
        yield selector, _strategy(field, *cluster.layers, Layer(label, {field: layer}))


def entry_selector(written: object) -> Selector:
    """Held to the rules of a Kubernetes label selector."""
    if written is None:
        raise InputError("is missing")
    selector = read(LabelSelector, written, Dialect(any_case=True)).requirements
    for requirement in selector:
        if requirement.operator in ("Gt", "Lt"):
            raise InputError(f"a label selector has no operator {requirement.operator}")
        check_label(requirement.key, requirement.values)
    return selector


def _strategy(field: str, *layers: Layer) -> Outcome:
    merged = merge(*(layer.spec for layer in layers))
    # With the agent's defaults, since one half of a pair may be among them.
    read(SPEC_TYPES[field], merge(AGENT_DEFAULTS[field], merged[field]), GO_JSON)
    return Outcome(tuple(Layer(name, frozen(spec)) for name, spec in layers), frozen(as_stored(merged)))


def _applications(name: str, layer: Mapping[str, Any]) -> Outcome:
    spec = frozen({HOST_APPLICATIONS: layer["applications"]} if layer.get("applications") else {})
    return Outcome((Layer(name, spec),), spec)
