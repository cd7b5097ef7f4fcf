"""The one `Settings`, made from the ConfigMaps, the NodeSLO, the node's own marks and the flags."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.spec import SloSpec
from resourcereader.documents.typed.reader import GO_JSON, read
from resourcereader.model.errors import Warn
from resourcereader.model.reports import OPT_IN_LABEL, TRUE, has_opted_in
from resourcereader.model.resources import CPU, MEMORY
from resourcereader.model.text import quoted
from resourcereader_agent.config.eviction_rules import Evictions, evictions_of
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.lending import Terms
from resourcereader_agent.config.node_annotations import (
    annotated_watermarks,
    normalization_ratio,
    reserved_cpus,
    reserved_millicores,
)
from resourcereader_agent.config.qos_settings import QosSettings, qos_settings_of
from resourcereader_agent.config.translation import flags_under, sections_under, slo_under
from resourcereader_agent.config.volcano import Sections
from resourcereader_agent.config.volcano_sections import Volcano
from resourcereader_agent.model.cpu_lists import Cpus
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.pressure import Guard, Watermarks

RESOURCES = (CPU, MEMORY)
_MEMORY_PRESSURE_SECONDS = 1.25


@dataclass(frozen=True, kw_only=True)
class Settings:
    """All that the agent is to do, with no trace of who asked. Plugins know it as `AgentConfig`."""

    opted_in: bool
    """The node has our label, or Volcano's for over-subscription."""
    colocation: bool
    """It has that label or the colocation one."""
    lending: bool
    lent_resources: frozenset[str]
    lent_percent: int
    """Of what is idle."""
    watermarks: Mapping[str, Watermarks]
    pressure_seconds: Mapping[str, float]
    stall_limit: float
    """The percentage of its time that an owner may wait. 0 is off."""
    evictions: Evictions
    qos: QosSettings
    reserved_cpus: Cpus
    reserved_millicores: int
    cpu_normalization: float
    sections: Sections
    """The merged ConfigMap. Only for plugins, as is the next."""
    slo: Spec
    """The NodeSLO's spec, over the defaults."""

    @property
    def guard(self) -> Guard | None:
        return Guard(self.watermarks, self.pressure_seconds, self.stall_limit) if self.opted_in else None

    def eviction_thresholds(self, node: AgentNode, resource: str) -> list[tuple[int, int]]:
        """Each level of usage at which borrowers start to go, as a percentage and what that is of."""
        marks = self.watermarks[resource]
        ceilings = (rule.loan_ceiling for rule in self.evictions.rules if rule.resource == resource)
        of_rules = [(percent, node.capacity[resource]) for percent in ceilings if percent is not None]
        return [(marks.high, marks.whole(node, resource)), *of_rules]

    def eviction_level(self, node: AgentNode, resource: str) -> int:
        """The lowest of them, in millicores or bytes."""
        return min(whole * percent // 100 for percent, whole in self.eviction_thresholds(node, resource))


def settings_of(
    node: AgentNode, sections: Sections, slo: Spec, flags: Flags, warn: Warn, terms: Terms | None = None
) -> Settings:
    """The sources have been checked. Our own `terms` beat the others, on a node that has opted in."""
    if (opted_in := has_opted_in(node.labels)) and terms:
        sections, slo, flags = (
            sections_under(terms, sections),
            slo_under(terms, slo),
            flags_under(terms, flags),
        )
    volcano, spec = read(Volcano, sections), read(SloSpec, slo, GO_JSON)
    colocation = opted_in or node.labels.get("volcano.sh/colocation") in TRUE
    if volcano.node_label_config.node_over_subscription_enable and not opted_in:
        warn(f"nodeLabelConfig has no effect; a node opts in by the label {OPT_IN_LABEL}=true")
    lending = volcano.over_subscription_config
    types = (
        node.annotations.get("volcano.sh/oversubscription-types", "").strip()
        or lending.over_subscription_types
    )
    lent = frozenset(filter(None, map(str.strip, types.split(","))))
    for unknown in sorted(lent.difference(RESOURCES)):
        warn(f"volcano.sh/oversubscription-types: {quoted(unknown)} is neither cpu nor memory")
    marks = annotated_watermarks(node, warn) or volcano.evicting_config.watermarks
    for resource in (resource for resource, each in marks.items() if each.high > 100):
        warn(f"the high {resource} watermark is {marks[resource].high}%, so it may never be reached")
    stall_limit = flags.owner_stall_limit if opted_in else 0
    evictions, marks = evictions_of(
        marks,
        spec.resource_used_threshold_with_be,
        flags.qos,
        warn,
        opted_in=opted_in,
        stall_limit=stall_limit if flags.supports("Eviction") else 0,
    )
    labels = {"nodeColocationEnable": colocation, "nodeOverSubscriptionEnable": opted_in}
    return Settings(
        opted_in=opted_in,
        colocation=colocation,
        lending=opted_in and lending.enable,
        lent_resources=lent.intersection(RESOURCES),
        lent_percent=flags.oversubscription_ratio,
        watermarks=marks,
        pressure_seconds={CPU: flags.cpu_pressure_seconds, MEMORY: _MEMORY_PRESSURE_SECONDS},
        stall_limit=stall_limit,
        evictions=evictions,
        qos=qos_settings_of(volcano, spec, flags, node, colocation=colocation, opted_in=opted_in),
        reserved_cpus=reserved_cpus(node),
        reserved_millicores=reserved_millicores(node),
        cpu_normalization=normalization_ratio(node),
        sections={**sections, "nodeLabelConfig": labels},
        slo=slo,
    )
