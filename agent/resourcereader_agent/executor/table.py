"""Every file that the agent may write. No other code knows whether the node has cgroup v1 or v2."""

from dataclasses import dataclass
from typing import NamedTuple

from resourcereader_agent.executor import formats
from resourcereader_agent.executor.formats import Format
from resourcereader_agent.host.resctrl import RESCTRL_ROOT

# Cgroup files go by their v1 names.
SHARES = "cpu.shares"
QUOTA = "cpu.cfs_quota_us"
BURST = "cpu.cfs_burst_us"
IDLE = "cpu.idle"
CPUSET = "cpuset.cpus"
MEMORY_LIMIT = "memory.limit_in_bytes"
MEMORY_MIN, MEMORY_LOW, MEMORY_HIGH = "memory.min", "memory.low", "memory.high"
OOM_GROUP = "memory.oom.group"
GROUP_IDENTITY = "cpu.bvt_warp_ns"
CPU_LEVEL, MEMORY_LEVEL = "cpu.qos_level", "memory.qos_level"
RESCTRL_GROUP, SCHEMATA = "resctrl group", "schemata"
SCHED_FEATURE = "sched feature"
READ_BPS, WRITE_BPS = "blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device"
READ_IOPS, WRITE_IOPS = "blkio.throttle.read_iops_device", "blkio.throttle.write_iops_device"
QDISC, TRAFFIC_CLASSES = "qdisc", "traffic classes"


class Target(NamedTuple):
    file: str
    """A key of `FILES`."""
    folder: str
    """A cgroup, a cgroup `on_disk`, a resctrl group, a scheduler feature, a device's `Way`, or nothing."""


@dataclass(frozen=True)
class CgroupFile:
    format: Format
    v2_name: str = ""
    """If it differs."""
    vendor: bool = False
    """Only some distributions' kernels have it, so its absence is not worth a word."""


@dataclass(frozen=True, kw_only=True)
class DiskFile(CgroupFile):
    v2_key: str


@dataclass(frozen=True)
class NetworkPart:
    """No file, but the same rules hold: it is on record before it is made."""

    format: Format


@dataclass(frozen=True)
class HostFile:
    format: Format
    roots: tuple[str, ...]
    """Under the host root. The first that has the file is taken."""


_ANOLIS_MEMORY = ("wmark_ratio", "wmark_scale_factor", "wmark_min_adj", "priority", "use_priority_oom")

# Within a cgroup, files are written in this order: shares are refused once it is idle, and so is a burst
# that is above its quota.
FILES: dict[str, CgroupFile | HostFile | NetworkPart] = {
    SHARES: CgroupFile(formats.Shares(), "cpu.weight"),
    IDLE: CgroupFile(formats.Restriction()),
    QUOTA: CgroupFile(formats.Limit(), "cpu.max"),
    BURST: CgroupFile(formats.Restriction(), "cpu.max.burst"),
    CPUSET: CgroupFile(formats.CpuList()),
    MEMORY_LIMIT: CgroupFile(formats.Bytes(), "memory.max"),
    **dict.fromkeys((MEMORY_MIN, MEMORY_LOW, MEMORY_HIGH), CgroupFile(formats.Bytes())),
    OOM_GROUP: CgroupFile(Format()),
    **dict.fromkeys(
        (GROUP_IDENTITY, CPU_LEVEL, MEMORY_LEVEL, *(f"memory.{name}" for name in _ANOLIS_MEMORY)),
        CgroupFile(Format(), vendor=True),
    ),
    SCHEMATA: HostFile(formats.Schemata(), (RESCTRL_ROOT,)),
    RESCTRL_GROUP: HostFile(formats.Presence(), (RESCTRL_ROOT,)),
    **dict.fromkeys(("min_free_kbytes", "watermark_scale_factor"), HostFile(Format(), ("proc/sys/vm",))),
    **dict.fromkeys(
        ("sched_group_identity_enabled", "sched_idle_saver_wmark"), HostFile(Format(), ("proc/sys/kernel",))
    ),
    "reap_background": HostFile(Format(), ("sys/kernel/mm/memcg_reaper",)),
    SCHED_FEATURE: HostFile(
        formats.Word(), ("sys/kernel/debug/sched/features", "sys/kernel/debug/sched_features")
    ),
    **{
        name: DiskFile(Format(), "io.max", v2_key=key)
        for name, key in (
            (READ_BPS, "rbps"),
            (WRITE_BPS, "wbps"),
            (READ_IOPS, "riops"),
            (WRITE_IOPS, "wiops"),
        )
    },
    TRAFFIC_CLASSES: NetworkPart(formats.Word()),
    QDISC: NetworkPart(formats.Presence()),
}
IO_FILES = frozenset(name for name, file in FILES.items() if isinstance(file, DiskFile | NetworkPart))


def on_disk(folder: str, disk: str) -> str:
    """`disk` is its number, such as `8:0`."""
    return f"{folder}@{disk}"


def same(file: str, one: str, other: str) -> bool:
    meaning = FILES[file].format.meaning
    return one == other or meaning(one) == meaning(other)
