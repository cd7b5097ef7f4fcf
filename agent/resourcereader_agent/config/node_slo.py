"""The node's NodeSLO, over the agent's defaults."""

from collections.abc import Callable, Mapping
from typing import Any

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, Spec
from resourcereader.apis.nodeslo.spec import (
    BANDWIDTH,
    CPU_BURST,
    EXTENSIONS,
    HOST_APPLICATIONS,
    RESOURCE_QOS,
    SPEC,
    SYSTEM,
    THRESHOLD,
)
from resourcereader.documents.fields import Inside
from resourcereader.documents.merge import merge
from resourcereader.documents.shapes import frozen
from resourcereader.model.errors import InputError

NO_SLO: Spec = frozen(merge(AGENT_DEFAULTS, {HOST_APPLICATIONS: (), EXTENSIONS: {}}))
"""Enables nothing."""


def slo_of(
    written: Mapping[str, Any], last: Spec, warn: Callable[[str], None]
) -> tuple[Spec, dict[str, str]]:
    """And the errors, by field of the spec. A field that is refused stays as it is in `last`."""
    slo, errors = {EXTENSIONS: written.get(EXTENSIONS) or {}}, {}
    for field, shape in SPEC.fields.items():
        try:
            with Inside(field):
                layer = None if written.get(field) is None else shape.read(written[field], field, warn)
                slo[field] = merge({field: NO_SLO[field]}, {field: layer})[field]
                shape.check(slo[field])
        except InputError as error:
            slo[field], errors[field] = last[field], str(error)
    return frozen(slo), errors


def classes_with(slo: Spec, feature: str) -> list[str]:
    """The classes, such as `beClass`, in which a feature such as `cpuQOS` is enabled."""
    return [name for name, each in slo[RESOURCE_QOS].items() if each.get(feature, {}).get("enable")]


def enables_anything(slo: Spec) -> bool:
    return bool(
        slo[THRESHOLD]["enable"]
        or slo[CPU_BURST]["policy"] != "none"
        or slo[SYSTEM].keys() - {BANDWIDTH}
        or slo[HOST_APPLICATIONS]
        or any(classes_with(slo, feature) for feature in ("cpuQOS", "memoryQOS", "resctrlQOS"))
    )
