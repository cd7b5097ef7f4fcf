"""The agent's flags that bear on its settings, under Koordinator's and Volcano's names."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from resourcereader.documents.typed.complaints import suggestion
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

GATES = (
    "BECPUSuppress",
    "BECPUManager",
    "BECPUEvict",
    "CPUAllocatableEvict",
    "CPUEvict",
    "BEMemoryEvict",
    "MemoryAllocatableEvict",
    "MemoryEvict",
    "CPUBurst",
    "CgroupReconcile",
    "BatchResource",
    "GroupIdentity",
    "RdtResctrl",
    "SystemConfig",
    "HostApplication",
    "BlkIOReconcile",
    "TCNetworkQoS",
)


_VOLCANO_FEATURES = (
    "Resources",
    "CPUThrottle",
    "CPUQoS",
    "CPUBurst",
    "MemoryQoS",
    "MemoryQoSV2",
    "NetworkQoS",
)


@dataclass(frozen=True, kw_only=True)
class QosOptions:
    """The flags of the strategies. A plugin's factory gets them as they are."""

    reconcile_interval_seconds: float = 1
    cpu_suppress_interval_seconds: float = 1
    cpu_evict_interval_seconds: float = 1
    memory_evict_interval_seconds: float = 1
    cpu_evict_cool_time_seconds: float = 20
    memory_evict_cool_time_seconds: float = 4
    resource_force_update_seconds: float = 60
    only_evict_by_api: bool = True
    feature_gates: Mapping[str, bool] = field(default_factory=dict)
    """Those that were given."""
    qos_extension_plugins: Mapping[str, bool] = field(default_factory=dict)
    plugin_flags: Mapping[str, object] = field(default_factory=dict)
    """The values of the extensions' own flags, by parameter name."""

    def allows(self, gate: str) -> bool:
        """A feature that the NodeSLO enables needs no gate, but a closed one stops it."""
        return self.feature_gates.get(gate, True)

    def opens(self, gate: str) -> bool:
        """Whether the gate was opened by name."""
        return self.feature_gates.get(gate, False)


@dataclass(frozen=True, kw_only=True)
class Flags:
    """With the strategies' flags, those of lending."""

    oversubscription_ratio: int = 60
    loan_horizon: float = 0
    """In seconds. With 0, the loan follows the present alone."""
    cpu_pressure_seconds: float = 50
    """Volcano needs six high samples ten seconds apart."""
    owner_stall_limit: float = 0
    """A percentage of an owner's time. 0 is off."""
    network_devices: tuple[str, ...] = ()
    """Those to shape. With none, those of the default routes."""
    lending_config_map: str | None = None
    supported_features: str = "*"
    override_budgets: bool = True
    stand_down: bool = False
    qos: QosOptions = field(default_factory=QosOptions)

    def check_features(self, handlers: Iterable[str]) -> None:
        """A misspelt name would switch its feature off in silence."""
        known = [*sorted(handlers), *_VOLCANO_FEATURES]
        for name in (entry.strip().removeprefix("-") for entry in self.supported_features.split(",")):
            if name not in ("", "*", *known):
                raise InputError(f"{quoted(name)} is unknown{suggestion(name, known)}")

    def safeguards_off(self) -> Iterator[str]:
        if not self.supports("Eviction"):
            yield "--supported-features leaves out Eviction, so the watermarks evict nobody"
        if not (self.supports("Resources") and self.qos.allows("BatchResource")):
            yield "Resources or BatchResource is switched off, so borrowers get no limits"

    def supports(self, feature: str) -> bool:
        """Volcano's rule: the first `Name` or `-Name` decides, and otherwise `*` admits."""
        entries = [entry.strip() for entry in self.supported_features.split(",")]
        return next(
            (entry == feature for entry in entries if entry in (feature, f"-{feature}")), "*" in entries
        )
