"""The spec that one node should have."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.spec import BANDWIDTH, EXTENSIONS, SYSTEM
from resourcereader.documents.merge import merge, thawed
from resourcereader.model.errors import InputError, Warn
from resourcereader.model.resources import parse_amount
from resourcereader_server.slo.config import SloConfig
from resourcereader_server.slo.extensions import ExtensionRunner
from resourcereader_server.slo.nodes import SloNode
from resourcereader_server.slo.sections import SPEC_FIELDS, UNSET, Layer, Outcome, parse_section

BANDWIDTH_ANNOTATION = "node.koordinator.sh/network-bandwidth"
# Koordinator's Go type has a field of this name, and no JSON tag on it.
_EXTENSIONS_WRAPPER = "Object"

Path = tuple[str, ...]


class NodeSpec(NamedTuple):
    spec: dict[str, Any]
    layers: tuple[Layer, ...]

    def source_of(self, path: Path) -> str:
        for layer in reversed(self.layers):
            with suppress(KeyError, TypeError):
                value: Any = layer.spec
                for key in path:
                    value = value[key]
                return layer.name
        return "default"


def node_spec(
    config: SloConfig, node: SloNode, extensions: ExtensionRunner, existing: Spec | None, warn: Warn
) -> NodeSpec:
    outcomes = [_outcome(config, key, node, existing) for key in SPEC_FIELDS]
    outcomes += _annotated_bandwidth(node, warn)
    spec = thawed(merge(*(outcome.spec for outcome in outcomes)))
    layers = [layer for outcome in outcomes for layer in outcome.layers]

    wrapper = (existing or {}).get(EXTENSIONS)
    before = wrapper.get(_EXTENSIONS_WRAPPER) if isinstance(wrapper, Mapping) else None
    before = before if isinstance(before, Mapping) else {}
    if (values := extensions.for_node(node, config.extensions, before)) != before:
        wrapper = {**(wrapper or {}), _EXTENSIONS_WRAPPER: values}
    if wrapper is not None:
        spec[EXTENSIONS] = wrapper
        layers.append(Layer("extensions", {EXTENSIONS: wrapper}))
    return NodeSpec(spec, tuple(layers))


def leaves(spec: Spec, path: Path = ()) -> Iterator[tuple[Path, object]]:
    """A list counts as one value."""
    for key, value in spec.items():
        if isinstance(value, Mapping):
            yield from leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _outcome(config: SloConfig, key: str, node: SloNode, existing: Spec | None) -> Outcome:
    if key in config.sections:
        return config.sections[key].outcome_for(node.labels)
    if existing is None:
        return parse_section(key, UNSET).cluster
    # With no good text known, what the node has is the last good value.
    field = SPEC_FIELDS[key]
    kept = {field: existing[field]} if field in existing else {}
    return Outcome((Layer("kept", kept),), kept)


def _annotated_bandwidth(node: SloNode, warn: Warn) -> Iterator[Outcome]:
    if (text := node.annotations.get(BANDWIDTH_ANNOTATION)) is None:
        return
    try:
        spec = {SYSTEM: {BANDWIDTH: str(parse_amount(text))}}
    except InputError as error:
        warn(f"the annotation {BANDWIDTH_ANNOTATION} is ignored: {error}")
    else:
        yield Outcome((Layer("annotation", spec),), spec)
