"""The node's NodeSLO, over the agent's defaults."""

from collections.abc import Mapping
from typing import Any

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, Spec
from resourcereader.apis.nodeslo.spec import EXTENSIONS, SPEC_TYPES
from resourcereader.apis.nodeslo.values import read_slo_layer
from resourcereader.documents.merge import frozen, merge
from resourcereader.documents.typed.complaints import Inside
from resourcereader.documents.typed.reader import GO_JSON, read
from resourcereader.model.errors import InputError, Warn


def slo_of(written: Mapping[str, Any], last: Spec, warn: Warn) -> tuple[Spec, dict[str, str]]:
    """And the errors, by field of the spec. A field that is refused stays as it is in `last`."""
    slo, errors = {EXTENSIONS: written.get(EXTENSIONS) or {}}, {}
    for field, declared in SPEC_TYPES.items():
        try:
            with Inside(field):
                layer = read_slo_layer(declared | None, written.get(field), field, warn)
                slo[field] = merge({field: AGENT_DEFAULTS[field]}, {field: layer})[field]
                read(declared, slo[field], GO_JSON)
        except InputError as error:
            slo[field], errors[field] = last[field], str(error)
    return frozen(slo), errors
