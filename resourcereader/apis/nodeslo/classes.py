"""A NodeSLO's `resourceQOSStrategy`: what each class of pod gets of each resource."""

from typing import Annotated, Literal

from msgspec import Meta

from resourcereader.apis.nodeslo.values import MAX_MEMBERS, Bit, Count, SloRecord, Traffic
from resourcereader.documents.typed.records import Percent, Positive, converted

STORED_TRAFFIC = {"ingressRequest": 0, "ingressLimit": 100, "egressRequest": 0, "egressLimit": 100}
"""What the API server fills in wherever `networkQOS` is present."""


class CpuQos(SloRecord, frozen=True):
    enable: bool = False
    group_identity: Annotated[int, Meta(ge=-1, le=2)] = 0
    sched_idle: Bit = 0
    core_expeller: bool = False


class MemoryQos(SloRecord, frozen=True):
    enable: bool = False
    min_limit_percent: Percent = 0
    low_limit_percent: Percent = 0
    throttling_percent: Percent = 0
    wmark_ratio: Percent = 0
    wmark_scale_permill: Annotated[int, Meta(ge=1, le=1000)] = 0
    wmark_min_adj: Annotated[int, Meta(ge=-25, le=50)] = 0
    priority_enable: Bit = 0
    priority: Annotated[int, Meta(ge=0, le=12)] = 0
    oom_kill_group: Bit = 0


class ResctrlQos(SloRecord, frozen=True):
    enable: bool = False
    cat_range_start_percent: Percent = 0
    cat_range_end_percent: Percent = 100
    mba_percent: Percent = 100

    ascending_keys = (("catRangeStartPercent", "catRangeEndPercent"),)


class BlockIo(SloRecord, frozen=True):
    read_iops: Count | None = None
    write_iops: Count | None = None
    read_bps: Count | None = None
    write_bps: Count | None = None
    io_weight_percent: Annotated[int, Meta(ge=1, le=100)] | None = None
    read_latency: int | None = None
    write_latency: int | None = None
    read_latency_percent: Percent | None = None
    write_latency_percent: Percent | None = None
    enable_user_model: bool = False
    model_read_bps: Positive | None = None
    model_read_seq_iops: Positive | None = None
    model_read_rand_iops: Positive | None = None
    model_write_bps: Positive | None = None
    model_write_seq_iops: Positive | None = None
    model_write_rand_iops: Positive | None = None


class Block(SloRecord, frozen=True):
    name: str = ""
    type: Literal["device", "volumegroup", "podvolume"] | None = None
    io_cfg: BlockIo | None = None


_Blocks = Annotated[tuple[Block, ...], Meta(max_length=MAX_MEMBERS)]


class BlockQos(SloRecord, frozen=True):
    enable: bool = False
    blocks: Annotated[_Blocks, converted(_Blocks, lambda blocks: blocks or None)] = ()


class NetworkQos(SloRecord, frozen=True):
    enable: bool = False
    ingress_request: Annotated[Traffic, Meta(extra_json_schema={"default": 0})] = 0
    ingress_limit: Annotated[Traffic, Meta(extra_json_schema={"default": 100})] = 100
    egress_request: Annotated[Traffic, Meta(extra_json_schema={"default": 0})] = 0
    egress_limit: Annotated[Traffic, Meta(extra_json_schema={"default": 100})] = 100


class QosClass(SloRecord, frozen=True):
    cpu_qos: CpuQos = CpuQos()
    memory_qos: MemoryQos = MemoryQos()
    resctrl_qos: ResctrlQos = ResctrlQos()
    blkio_qos: BlockQos | None = None
    network_qos: NetworkQos | None = None


class QosPolicies(SloRecord, frozen=True):
    cpu_policy: Literal["groupIdentity", "coreSched", ""] = "groupIdentity"
    net_qos_policy: Literal["tc", "terway-qos", ""] = "tc"


_SENSITIVE = QosClass(
    CpuQos(group_identity=2, core_expeller=True),
    MemoryQos(wmark_ratio=95, wmark_scale_permill=20, wmark_min_adj=-25),
)
_BEST_EFFORT = QosClass(
    CpuQos(group_identity=-1),
    MemoryQos(wmark_ratio=95, wmark_scale_permill=20, wmark_min_adj=50),
    ResctrlQos(cat_range_end_percent=30),
)


class ResourceQos(SloRecord, frozen=True):
    policies: QosPolicies = QosPolicies()
    lsr_class: QosClass = _SENSITIVE
    ls_class: QosClass = _SENSITIVE
    be_class: QosClass = _BEST_EFFORT
    system_class: QosClass = QosClass(memory_qos=MemoryQos(wmark_scale_permill=50))
    cgroup_root: QosClass | None = None

    def by_class(self) -> dict[str, QosClass]:
        """Under the names that pods and host applications give their class."""
        sensitive = {"LSE": self.lsr_class, "LSR": self.lsr_class, "LS": self.ls_class}
        return sensitive | {"BE": self.be_class, "SYSTEM": self.system_class}
