"""What each QoS strategy is to do. Where two sources ask for one feature, this file says which wins."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import msgspec

from resourcereader.apis.nodeslo.classes import Block, BlockIo, CpuQos, MemoryQos, QosClass, ResctrlQos
from resourcereader.apis.nodeslo.spec import Application, BurstPolicy, SloSpec, SystemStrategy
from resourcereader_agent.config.flags import Flags, QosOptions
from resourcereader_agent.config.traffic import traffic_of
from resourcereader_agent.config.volcano_sections import Switch, Volcano
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.traffic import Traffic


class Suppression(NamedTuple):
    """The best-effort group gets what the owners leave under a percentage of capacity."""

    threshold_percent: int
    least_percent: int | None
    by_cpuset: bool


class Throttle(NamedTuple):
    """The same under a percentage of allocatable, by quota, and in gentler steps."""

    threshold_percent: int
    jitter_percent: int
    recover_percent: int


@dataclass(frozen=True, kw_only=True)
class QosSettings:
    """None, False or empty is off. Mappings are by a pod's class, such as `LS`."""

    node_takes_part: bool
    """It has a label of Volcano's, or its NodeSLO enables something. Only then do pods' wishes count."""
    reconcile_seconds: float
    suppress_seconds: float
    best_effort_cpu: Suppression | Throttle | None
    cpu_by_class: Mapping[str, CpuQos]
    cpu_levels: bool
    """Whether every pod's QoS level is written, where the kernel has a file for it."""
    borrowers_give_way: bool
    burst: BurstPolicy | None
    burst_by_annotation: bool
    batch_limits: bool
    memory_by_class: Mapping[str, MemoryQos]
    memory_levels: bool
    memory_by_annotation: bool
    resctrl_by_class: Mapping[str, ResctrlQos]
    system: SystemStrategy | None
    host_applications: tuple[Application, ...]
    """Their usage counts even where they are left alone."""
    host_cpu_by_class: Mapping[str, CpuQos]
    disks: tuple[Block, ...] | None
    """The borrowers' limits."""
    traffic: Traffic | str | None
    """Text says why the link cannot be shared as asked."""
    out_of_scope: tuple[str, ...]
    """What is asked for, and not built."""


def makes_idle(cpu: CpuQos) -> bool:
    return cpu.enable and bool(cpu.group_identity < 0 or cpu.sched_idle)


def qos_settings_of(
    volcano: Volcano, slo: SloSpec, flags: Flags, node: AgentNode, *, colocation: bool, opted_in: bool
) -> QosSettings:
    options, strategy = flags.qos, slo.resource_qos_strategy
    classes = strategy.by_class()
    every = [*classes.values(), strategy.cgroup_root or QosClass()]
    cpu = {name: each.cpu_qos for name, each in classes.items()}
    tunes_system = (
        msgspec.structs.replace(slo.system_strategy, total_network_bandwidth="0") != SystemStrategy()
    )
    blkio, network = classes["BE"].blkio_qos, classes["BE"].network_qos
    disks = blkio.blocks if blkio and blkio.enable and options.allows("BlkIOReconcile") else None
    network = network if network and network.enable and options.allows("TCNetworkQoS") else None
    slo_enables_anything = bool(
        slo.resource_used_threshold_with_be.enable
        or slo.cpu_burst_strategy.policy != "none"
        or tunes_system
        or disks
        or network
        or slo.host_applications
        or any(each.cpu_qos.enable or each.memory_qos.enable or each.resctrl_qos.enable for each in every)
    )

    def by_volcano(feature: str, section: Switch) -> bool:
        return colocation and flags.supports(feature) and section.enable

    def heeds_pods(gate: str) -> bool:
        """For a feature that a pod can ask for itself, and so is on wherever the node takes part."""
        return options.opens(gate) or (options.allows(gate) and (colocation or slo_enables_anything))

    throttles = opted_in and by_volcano("CPUThrottle", volcano.cpu_throttling_config)
    cpu_levels = by_volcano("CPUQoS", volcano.cpu_qos_config)
    ranks_classes = options.allows("GroupIdentity") and any(each.cpu_qos.enable for each in every)
    wants_limits = (
        slo_enables_anything or options.opens("BatchResource") or by_volcano("Resources", Switch(True))
    )
    # The agent's mark stays on a node that has opted out for as long as borrowers run there.
    wants_limits |= node.marked and flags.supports("Resources")
    shaping = network or (
        volcano.network_qos_config if by_volcano("NetworkQoS", volcano.network_qos_config) else None
    )
    link, owners = (
        slo.system_strategy.total_network_bandwidth,
        [each for each in every if each is not classes["BE"]],
    )
    out_of_scope = {
        "network QoS for owners": not shaping
        and any(each.network_qos and each.network_qos.enable for each in owners),
        "block I/O QoS for owners": any(each.blkio_qos and each.blkio_qos.enable for each in owners),
        "block I/O weights": any(
            (each.io_cfg or BlockIo()).io_weight_percent not in (None, 100) for each in disks or ()
        ),
        "core scheduling": strategy.policies.cpu_policy == "coreSched",
    }
    return QosSettings(
        node_takes_part=colocation or slo_enables_anything,
        reconcile_seconds=options.reconcile_interval_seconds,
        suppress_seconds=options.cpu_suppress_interval_seconds,
        best_effort_cpu=_best_effort_cpu(volcano if throttles else None, slo, options),
        cpu_by_class=cpu if ranks_classes else {},
        cpu_levels=cpu_levels,
        borrowers_give_way=makes_idle(cpu["BE"]) if ranks_classes and cpu["BE"].enable else cpu_levels,
        burst=slo.cpu_burst_strategy if heeds_pods("CPUBurst") else None,
        burst_by_annotation=by_volcano("CPUBurst", volcano.cpu_burst_config),
        batch_limits=wants_limits and options.allows("BatchResource"),
        memory_by_class={
            name: each.memory_qos for name, each in classes.items() if heeds_pods("CgroupReconcile")
        },
        memory_levels=by_volcano("MemoryQoS", volcano.memory_qos_config),
        memory_by_annotation=by_volcano("MemoryQoSV2", volcano.memory_qos_v2_config),
        resctrl_by_class={
            name: classes[name].resctrl_qos
            for name in ("LSR", "LS", "BE")
            if classes[name].resctrl_qos.enable and options.allows("RdtResctrl")
        },
        system=slo.system_strategy if tunes_system and options.allows("SystemConfig") else None,
        host_applications=slo.host_applications,
        host_cpu_by_class=cpu if slo.host_applications and options.allows("HostApplication") else {},
        disks=disks,
        traffic=traffic_of(shaping, link, node, flags.network_devices) if shaping else None,
        out_of_scope=tuple(feature for feature, wanted in out_of_scope.items() if wanted),
    )


def _best_effort_cpu(
    volcano: Volcano | None, slo: SloSpec, options: QosOptions
) -> Suppression | Throttle | None:
    limits = slo.resource_used_threshold_with_be
    if options.opens("BECPUManager"):
        return None
    if limits.enable and options.allows("BECPUSuppress"):
        by_cpuset = limits.cpu_suppress_policy == "cpuset"
        return Suppression(limits.cpu_suppress_threshold_percent, limits.cpu_suppress_min_percent, by_cpuset)
    if volcano is None:
        return None
    terms = volcano.cpu_throttling_config
    return Throttle(
        terms.cpu_throttling_threshold, terms.cpu_jitter_limit_percent, terms.cpu_recover_limit_percent
    )
