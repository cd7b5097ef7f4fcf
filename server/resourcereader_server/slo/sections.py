"""One key of the ConfigMap: the defaults, then the cluster's layer, then the first matching node entry."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, WRITTEN_DEFAULTS, Spec
from resourcereader.apis.nodeslo.spec import (
    APPLICATIONS,
    CPU_BURST,
    HOST_APPLICATIONS,
    RESOURCE_QOS,
    SPEC,
    STRATEGIES,
    SYSTEM,
    THRESHOLD,
)
from resourcereader.documents.fields import Fields, Inside, as_text, closest, list_of
from resourcereader.documents.go_json import parse_json, respelt
from resourcereader.documents.merge import merge
from resourcereader.documents.nesting import count_values
from resourcereader.documents.shapes import Record, Warn, frozen
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import Selector, matches
from resourcereader.model.text import quoted
from resourcereader_server.slo.selectors import entry_selector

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

_APPLICATION_LIST = Record({"applications": APPLICATIONS})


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
    written = Fields({entries_key: document.pop(entries_key, None)})
    cluster = _cluster_outcome(field, document, warn)
    members = written.get(entries_key, list_of(lambda each: each, limit=MAX_NODE_ENTRIES), ())
    if field != HOST_APPLICATIONS and len(members) * count_values(cluster.spec) > MAX_INHERITED_VALUES:
        raise InputError(
            f"{entries_key}: its entries inherit over {MAX_INHERITED_VALUES:,} values in all; "
            "use fewer entries, or a shorter clusterStrategy"
        )
    entries: list[tuple[Selector, Outcome]] = []
    for index, member in enumerate(members):
        with Inside(entries_key), Inside(index):
            entries += _entry(field, cluster, member, f"{entries_key}[{index}]", warn)
    return Section(text, cluster, tuple(entries), tuple(warnings))


def refuse_near_miss(absent: str, unknown: Collection[str]) -> None:
    """Passing over a misspelt key or layer, like any unknown one, would send nodes back to the defaults."""
    if written := closest(absent, unknown, cutoff=0.9):
        raise InputError(f"{quoted(written)} is unknown; did you mean {absent!r}?")


def _cluster_outcome(field: str, document: object, warn: Warn) -> Outcome:
    if field == HOST_APPLICATIONS:
        return _applications("applications", _APPLICATION_LIST.read(document, "", warn))
    strategy = (
        Record({"clusterStrategy": STRATEGIES[field]}).read(document, "", warn).get("clusterStrategy", {})
    )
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
    name = Fields({"name": values.pop("name", None)}).get("name", as_text, "")
    written_selector = values.pop("nodeSelector", None)
    layer = STRATEGIES.get(field, _APPLICATION_LIST).read(values, path, warn)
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


def _strategy(field: str, *layers: Layer) -> Outcome:
    merged = merge(*(layer.spec for layer in layers))
    # With the agent's defaults, since one half of a pair may be among them.
    STRATEGIES[field].check(merge(AGENT_DEFAULTS[field], merged[field]))
    return Outcome(tuple(Layer(name, frozen(spec)) for name, spec in layers), frozen(SPEC.as_stored(merged)))


def _applications(name: str, layer: Mapping[str, Any]) -> Outcome:
    _APPLICATION_LIST.check(layer)
    spec = frozen({HOST_APPLICATIONS: layer["applications"]} if layer.get("applications") else {})
    return Outcome((Layer(name, spec),), spec)
