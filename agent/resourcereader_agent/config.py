"""The configuration in force: the ConfigMap's sections, under the node's labels and annotations."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader.errors import InputError
from resourcereader.resources import CPU, MEMORY
from resourcereader_agent.objects import AgentNode
from resourcereader_agent.volcano_config import DEFAULTS, Sections, Warn, as_integer

OPT_IN_LABEL = "volcano.sh/oversubscription"
RESOURCES = (CPU, MEMORY)
_TRUE = ("1", "t", "T", "true", "True", "TRUE")
_SECTION_NAMES = {CPU: "CPU", MEMORY: "Memory"}


@dataclass(frozen=True, slots=True)
class Watermarks:
    """Percentages of allocatable."""

    low: int
    high: int


@dataclass(frozen=True, kw_only=True)
class AgentConfig:
    opted_in: bool
    """The node has Volcano's over-subscription label."""
    colocation: bool
    """It has that label or the colocation one."""
    lending: bool
    lent_resources: frozenset[str]
    watermarks: Mapping[str, Watermarks]
    sections: Sections
    """The merged ConfigMap, by section."""


def config_of(sections: Sections, node: AgentNode, warn: Warn) -> AgentConfig:
    opted_in = node.labels.get(OPT_IN_LABEL) in _TRUE
    colocation = opted_in or node.labels.get("volcano.sh/colocation") in _TRUE
    if sections["nodeLabelConfig"]["nodeOverSubscriptionEnable"] and not opted_in:
        warn(f"nodeLabelConfig has no effect; a node opts in by the label {OPT_IN_LABEL}=true")
    lending = sections["overSubscriptionConfig"]
    types = (
        node.annotations.get("volcano.sh/oversubscription-types", "").strip()
        or lending["overSubscriptionTypes"]
    )
    return AgentConfig(
        opted_in=opted_in,
        colocation=colocation,
        lending=opted_in and lending["enable"],
        lent_resources=frozenset(each.strip() for each in types.split(",")) & frozenset(RESOURCES),
        watermarks=_annotated_watermarks(node, warn) or _watermarks(sections),
        sections={
            **sections,
            "nodeLabelConfig": {"nodeColocationEnable": colocation, "nodeOverSubscriptionEnable": opted_in},
        },
    )


def _watermarks(sections: Sections) -> dict[str, Watermarks]:
    marks = sections["evictingConfig"]
    return {
        resource: Watermarks(marks[f"evicting{name}LowWatermark"], marks[f"evicting{name}HighWatermark"])
        for resource, name in _SECTION_NAMES.items()
    }


def _annotated_watermarks(node: AgentNode, warn: Warn) -> dict[str, Watermarks] | None:
    """As in Volcano, once one is annotated the others take the built-in values, not the ConfigMap's."""

    def annotated(resource: str, level: str) -> str | None:
        suffix = f"evicting-{resource}-{level}-watermark"
        return node.annotations.get(
            f"volcano.sh/{suffix}", node.annotations.get(f"volcano.sh/oversubscription-{suffix}")
        )

    if all(annotated(resource, level) is None for resource in RESOURCES for level in ("low", "high")):
        return None
    marks = {}
    try:
        for resource, built_in in _watermarks(DEFAULTS).items():
            low, high = annotated(resource, "low"), annotated(resource, "high")
            marks[resource] = Watermarks(
                built_in.low if low is None else as_integer(low),
                built_in.high if high is None else as_integer(high),
            )
            if not 0 <= marks[resource].low < marks[resource].high:
                raise InputError(f"the {resource} watermarks must be 0 <= low < high")
    except InputError as error:
        warn(f"the node's watermark annotations are all ignored: {error}")
        return None
    return marks
