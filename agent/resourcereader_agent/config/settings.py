"""The configuration in force: the ConfigMap, the node's labels and annotations, and its NodeSLO."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.spec import THRESHOLD
from resourcereader.model.errors import InputError
from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.config.eviction_rules import Triggers, triggers_of
from resourcereader_agent.config.node_slo import NO_SLO
from resourcereader_agent.config.volcano import DEFAULTS, Sections, Warn, as_integer
from resourcereader_agent.model.objects import AgentNode

OPT_IN_LABEL = "volcano.sh/oversubscription"
RESOURCES = (CPU, MEMORY)
TRUE = ("1", "t", "T", "true", "True", "TRUE")
_USAGE_GATES = {CPU: ("CPUEvict",), MEMORY: ("MemoryEvict",)}
_SECTION_NAMES = {CPU: "CPU", MEMORY: "Memory"}


@dataclass(frozen=True, slots=True)
class Watermarks:
    """Percentages of allocatable, or if they are the NodeSLO's, of capacity."""

    low: int
    high: int
    from_node_slo: bool = False

    def whole(self, node: AgentNode, resource: str) -> int:
        return (node.capacity if self.from_node_slo else node.allocatable).get(resource, 0)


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
    slo: Spec = field(default_factory=lambda: NO_SLO)
    """The spec of the node's NodeSLO, over the defaults."""
    triggers: Triggers = field(default_factory=lambda: Triggers(bands={}, highest_priority={}))

    def eviction_thresholds(self, node: AgentNode, resource: str) -> list[tuple[int, int]]:
        """Each level of usage at which borrowers start to go, as a percentage and what that is of."""
        marks, bands = self.watermarks[resource], self.triggers.bands
        percents = [bands[gate].start for gate in _USAGE_GATES[resource] if gate in bands]
        if resource == CPU and "BECPUEvict" in bands:
            # What is lent beyond the suppression threshold starves, and is evicted for that.
            percents.append(self.slo[THRESHOLD]["cpuSuppressThresholdPercent"])
        return [
            (marks.high, marks.whole(node, resource)),
            *((each, node.capacity[resource]) for each in percents),
        ]


def config_of(
    sections: Sections,
    node: AgentNode,
    warn: Warn,
    slo: Spec = NO_SLO,
    allows: Callable[[str], bool] = lambda _: True,
) -> AgentConfig:
    opted_in = node.labels.get(OPT_IN_LABEL) in TRUE
    colocation = opted_in or node.labels.get("volcano.sh/colocation") in TRUE
    if sections["nodeLabelConfig"]["nodeOverSubscriptionEnable"] and not opted_in:
        warn(f"nodeLabelConfig has no effect; a node opts in by the label {OPT_IN_LABEL}=true")
    lending = sections["overSubscriptionConfig"]
    types = (
        node.annotations.get("volcano.sh/oversubscription-types", "").strip()
        or lending["overSubscriptionTypes"]
    )
    watermarks, triggers = (
        _annotated_watermarks(node, warn) or _watermarks(sections),
        triggers_of(slo, allows, warn),
    )
    if band := triggers.bands.get("BEMemoryEvict"):
        watermarks[MEMORY] = Watermarks(band.aim, band.start, from_node_slo=True)
    return AgentConfig(
        slo=slo,
        triggers=triggers,
        opted_in=opted_in,
        colocation=colocation,
        lending=opted_in and lending["enable"],
        lent_resources=frozenset(each.strip() for each in types.split(",")) & frozenset(RESOURCES),
        watermarks=watermarks,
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
