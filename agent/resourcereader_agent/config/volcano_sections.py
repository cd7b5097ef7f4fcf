"""Every section of Volcano's ConfigMap, with its defaults and ranges."""

from typing import Annotated

from msgspec import Meta

from resourcereader.documents.typed.complaints import FieldError
from resourcereader.documents.typed.records import Positive, Record, camel_case, keys_of
from resourcereader.model.resources import CPU, MEMORY
from resourcereader.model.text import quoted
from resourcereader_agent.model.pressure import Watermarks

_Bandwidth = Annotated[int, Meta(ge=1, le=1000)]


class _Section(Record, frozen=True, rename=camel_case("cpu")):
    def _check_order(self, lower: str, upper: str) -> None:
        low, high = (getattr(self, keys_of(self)[key]) for key in (lower, upper))
        if low > high:
            raise FieldError(f".{upper}", f"is {high}, which is under {lower} of {low}")


class Switch(_Section, frozen=True):
    enable: bool = False


class NodeLabelConfig(_Section, frozen=True):
    node_colocation_enable: bool = True
    node_over_subscription_enable: bool = False


class NetworkQosConfig(Switch, frozen=True):
    online_bandwidth_watermark_percent: _Bandwidth = 80
    offline_low_bandwidth_percent: _Bandwidth = 10
    offline_high_bandwidth_percent: _Bandwidth = 40
    qos_check_interval: Positive = 10_000_000

    def __post_init__(self) -> None:
        self._check_order("offlineLowBandwidthPercent", "offlineHighBandwidthPercent")


class OverSubscriptionConfig(_Section, frozen=True):
    enable: bool = True
    over_subscription_types: str = "cpu,memory"

    def __post_init__(self) -> None:
        types = self.over_subscription_types
        if types and not {each.strip() for each in types.split(",")} <= {CPU, MEMORY}:
            raise FieldError(".overSubscriptionTypes", f"{quoted(types)} may list only cpu and memory")


class EvictingConfig(_Section, frozen=True):
    evicting_cpu_high_watermark: Positive = 80
    evicting_cpu_low_watermark: Positive = 30
    evicting_memory_high_watermark: Positive = 60
    evicting_memory_low_watermark: Positive = 30

    def __post_init__(self) -> None:
        self._check_order("evictingCPULowWatermark", "evictingCPUHighWatermark")
        self._check_order("evictingMemoryLowWatermark", "evictingMemoryHighWatermark")

    @property
    def watermarks(self) -> dict[str, Watermarks]:
        return {
            CPU: Watermarks(self.evicting_cpu_low_watermark, self.evicting_cpu_high_watermark),
            MEMORY: Watermarks(self.evicting_memory_low_watermark, self.evicting_memory_high_watermark),
        }


class CpuThrottlingConfig(Switch, frozen=True):
    cpu_throttling_threshold: Annotated[int, Meta(ge=1, le=100)] = 80
    cpu_jitter_limit_percent: Annotated[int, Meta(ge=0)] = 1
    cpu_recover_limit_percent: Positive = 10


class Volcano(Record, frozen=True):
    node_label_config: NodeLabelConfig = NodeLabelConfig()
    cpu_qos_config: Switch = Switch()
    cpu_burst_config: Switch = Switch()
    memory_qos_config: Switch = Switch()
    memory_qos_v2_config: Switch = Switch()
    network_qos_config: NetworkQosConfig = NetworkQosConfig()
    over_subscription_config: OverSubscriptionConfig = OverSubscriptionConfig()
    evicting_config: EvictingConfig = EvictingConfig()
    cpu_throttling_config: CpuThrottlingConfig = CpuThrottlingConfig()
