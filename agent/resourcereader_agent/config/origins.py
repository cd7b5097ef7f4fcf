"""A node's settings in our own words, each with where it came from.

The sources are added one by one, from the weakest. A setting comes from the last that changed it or names it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from resourcereader.apis.nodeslo.classes import Block, BlockIo
from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS, Spec
from resourcereader.model.reports import OPT_IN_LABEL, VOLCANOS_OPT_IN_LABEL
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.lending import terms_of
from resourcereader_agent.config.settings import Settings, settings_of
from resourcereader_agent.config.volcano import DEFAULTS, Sections
from resourcereader_agent.model.objects import CONFIG_MAP, AgentNode
from resourcereader_agent.model.traffic import Traffic


@dataclass(frozen=True, kw_only=True)
class Sources:
    node: AgentNode
    flags: Flags = field(default_factory=Flags)
    sections: Sections = field(default_factory=lambda: DEFAULTS)
    slo: Spec = field(default_factory=lambda: AGENT_DEFAULTS)
    layers: Sequence[tuple[str, Mapping[str, Any]]] = ()

    def settings(self) -> Settings:
        terms = terms_of(*(layer for _, layer in self.layers))
        return settings_of(self.node, self.sections, self.slo, self.flags, lambda _: None, terms)


class Origin(NamedTuple):
    setting: str
    value: object
    source: str


def origins(sources: Sources) -> list[Origin]:
    found: dict[str, Origin] = {}
    is_opted_in = sources.settings().opted_in
    for source, so_far, layer in _added_in_turn(sources):
        for name, value in _in_our_words(so_far.settings()):
            is_named = is_opted_in and _written_at(layer, name) == value
            if name not in found or found[name].value != value or is_named:
                found[name] = Origin(name, value, source)
    label = next(
        (each for each in (OPT_IN_LABEL, VOLCANOS_OPT_IN_LABEL) if each in sources.node.labels), None
    )
    opt_in = Origin("optedIn", is_opted_in, f"node label {label}" if label else "default")
    return [opt_in, *found.values()]


def _added_in_turn(whole: Sources) -> Iterator[tuple[str, Sources, Mapping[str, Any]]]:
    so_far = Sources(node=replace(whole.node, annotations={}))
    yield "default", so_far, {}
    yield "the agent's flags", (so_far := replace(so_far, flags=whole.flags)), {}
    yield f"ConfigMap {CONFIG_MAP}", (so_far := replace(so_far, sections=whole.sections)), {}
    yield "NodeSLO", (so_far := replace(so_far, slo=whole.slo)), {}
    for count, (path, layer) in enumerate(whole.layers, 1):
        yield f"values: {path}", replace(so_far, layers=whole.layers[:count]), layer
    yield "node annotations", whole, {}


def _written_at(layer: Mapping[str, Any], path: str) -> object:
    """Numbers are read from YAML as their text."""
    value: object = layer
    for key in path.split("."):
        value = value.get(key) if isinstance(value, Mapping) else None
    return int(value) if isinstance(value, str) and value.isdecimal() else value


def _in_our_words(settings: Settings) -> Iterator[tuple[str, object]]:
    qos = settings.qos
    yield "enabled", settings.lending
    yield "resources", sorted(settings.lent_resources)
    yield "percentOfIdle", settings.lent_percent
    for resource, marks in settings.watermarks.items():
        yield f"watermarks.{resource}.high", marks.high
        yield f"watermarks.{resource}.low", marks.low
    yield "protection.cpuPriority", qos.borrowers_give_way
    yield "protection.cpuCeilingPercent", qos.best_effort_cpu.threshold_percent if qos.best_effort_cpu else 0
    yield "protection.ownerStallPercent", round(settings.stall_limit, 3)
    yield "protection.disks", list(map(_disk, qos.disks or ()))
    yield "protection.network", _network(qos.traffic)
    rules = (rule.name for rule in settings.evictions.rules)
    yield "evictionRules", sorted(set(rules))
    others = {
        "CPU burst": qos.burst and qos.burst.policy != "none",
        "memory QoS": any(each.enable for each in qos.memory_by_class.values()) or qos.memory_by_annotation,
        "resctrl": qos.resctrl_by_class,
        "system config": qos.system,
        "host applications": qos.host_applications,
    }
    yield "otherStrategies", [name for name, is_on in others.items() if is_on]


def _disk(block: Block) -> str:
    wanted = block.io_cfg or BlockIo()
    limits = {
        "readBytesPerSecond": wanted.read_bps,
        "writeBytesPerSecond": wanted.write_bps,
        "readsPerSecond": wanted.read_iops,
        "writesPerSecond": wanted.write_iops,
    }
    return " ".join([block.name, *(f"{name}={limit}" for name, limit in limits.items() if limit)])


def _network(traffic: Traffic | str | None) -> str:
    if not isinstance(traffic, Traffic):
        return f"off: {traffic}" if traffic else "off"
    ways = {"sending": traffic.egress, "receiving": traffic.ingress}
    shares = ", ".join(f"{way} {each.least / 1e6:g} to {each.most / 1e6:g}" for way, each in ways.items())
    return f"{shares}, of {traffic.egress.total / 1e6:g} Mbit/s"
