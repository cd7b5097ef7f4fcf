"""Every field of a NodeSLO's spec, under Koordinator's names and with its ranges and defaults."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from resourcereader.apis.nodeslo.classes import ResourceQos
from resourcereader.apis.nodeslo.values import (
    MAX_MEMBERS,
    Bandwidth,
    BelowProduction,
    Bit,
    Count,
    Priority,
    RelativePath,
    SchedulerFeature,
    SloRecord,
)
from resourcereader.documents.typed.records import Percent, Positive

THRESHOLD = "resourceUsedThresholdWithBE"
RESOURCE_QOS = "resourceQOSStrategy"
CPU_BURST = "cpuBurstStrategy"
SYSTEM = "systemStrategy"
HOST_APPLICATIONS = "hostApplications"
EXTENSIONS = "extensions"
BANDWIDTH = "totalNetworkBandwidth"


class Threshold(SloRecord, frozen=True):
    enable: bool = False
    cpu_suppress_threshold_percent: Percent = 65
    cpu_suppress_min_percent: Percent | None = None
    cpu_suppress_policy: Literal["cpuset", "cfsQuota"] = "cpuset"
    memory_evict_threshold_percent: Percent = 70
    memory_evict_lower_percent: Percent | None = None
    cpu_evict_be_satisfaction_upper_percent: Percent | None = None
    cpu_evict_be_satisfaction_lower_percent: Percent | None = None
    cpu_evict_be_usage_threshold_percent: Percent | None = None
    cpu_evict_time_window_seconds: Positive | None = None
    cpu_evict_policy: Literal["evictByRealLimit", "evictByAllocatable"] = "evictByRealLimit"
    cpu_evict_threshold_percent: Percent | None = None
    cpu_evict_lower_percent: Percent | None = None
    cpu_allocatable_evict_threshold_percent: Count | None = None
    cpu_allocatable_evict_lower_percent: Count | None = None
    memory_allocatable_evict_threshold_percent: Count | None = None
    memory_allocatable_evict_lower_percent: Count | None = None
    evict_enabled_priority_threshold: Priority | None = None
    allocatable_evict_priority_threshold: BelowProduction | None = None

    ascending_keys = (
        ("memoryEvictLowerPercent", "memoryEvictThresholdPercent"),
        ("cpuEvictBESatisfactionLowerPercent", "cpuEvictBESatisfactionUpperPercent"),
        ("cpuEvictLowerPercent", "cpuEvictThresholdPercent"),
        ("cpuAllocatableEvictLowerPercent", "cpuAllocatableEvictThresholdPercent"),
        ("memoryAllocatableEvictLowerPercent", "memoryAllocatableEvictThresholdPercent"),
    )


class BurstPolicy(SloRecord, frozen=True):
    policy: Literal["none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto"] = "none"
    cpu_burst_percent: Annotated[int, Meta(ge=1, le=10_000)] = 1000
    cfs_quota_burst_percent: Annotated[int, Meta(ge=100)] = 300
    cfs_quota_burst_period_seconds: Annotated[int, Meta(ge=-1)] = -1
    share_pool_threshold_percent: Percent = 50


class SystemStrategy(SloRecord, frozen=True):
    min_free_kbytes_factor: Positive | None = None
    watermark_scale_factor: Annotated[int, Meta(ge=1, le=400)] | None = None
    memcg_reap_back_ground: Bit | None = None
    sched_group_identity_enabled: int | None = None
    sched_idle_saver_wmark: int | None = None
    sched_features: Annotated[dict[SchedulerFeature, bool | None], Meta(max_length=MAX_MEMBERS)] | None = None
    total_network_bandwidth: Bandwidth = "0"


class CgroupPath(SloRecord, frozen=True):
    base: Literal["CgroupRoot", "Kubepods", "KubepodsBurstable", "KubepodsBesteffort"] = "CgroupRoot"
    parent_dir: RelativePath = ""
    relative_path: RelativePath = ""


class Application(SloRecord, frozen=True):
    name: RelativePath = ""
    priority: Literal["koord-prod", "koord-mid", "koord-batch", "koord-free"] | None = None
    qos: Literal["LSE", "LSR", "LS", "BE", "SYSTEM"] | None = None
    cgroup_path: CgroupPath | None = None
    strategy: SloRecord | None = None


Applications = Annotated[tuple[Application, ...], Meta(max_length=MAX_MEMBERS)]


class SloSpec(SloRecord, frozen=True):
    """All but `extensions`, which is free-form."""

    resource_used_threshold_with_be: Threshold = Threshold()
    resource_qos_strategy: ResourceQos = ResourceQos()
    cpu_burst_strategy: BurstPolicy = BurstPolicy()
    system_strategy: SystemStrategy = SystemStrategy()
    host_applications: Applications = ()


SPEC_TYPES: Mapping[str, Any] = {each.encode_name: each.type for each in msgspec.structs.fields(SloSpec)}
