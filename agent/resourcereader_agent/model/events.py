"""What probes tell handlers. Of two waiting events with one key, only the later is delivered."""

from collections.abc import Hashable
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from resourcereader_agent.model.objects import AgentPod

PODS_SYNC = "PodsSync"
NODE_RESOURCES_SYNC = "NodeResourcesSync"
NODE_UTILIZATION_SYNC = "NodeUtilizationSync"


class Event(Protocol):
    """Anything with a key."""

    @property
    def key(self) -> Hashable: ...


class Readiness(StrEnum):
    """Whether a pod has the Ready condition."""

    PENDING = "pending"
    READY = "ready"

    @classmethod
    def of(cls, pod: AgentPod | None) -> "Readiness":
        return cls.READY if pod is not None and pod.ready else cls.PENDING


@dataclass(frozen=True, slots=True)
class PodEvent:
    pod: AgentPod
    before: Readiness
    """As of the last event that the handler took in. A pod is pending until it is first seen ready."""

    @property
    def after(self) -> Readiness:
        return Readiness.of(self.pod)

    @property
    def uid(self) -> str:
        return self.pod.uid

    @property
    def qos_level(self) -> int:
        return self.pod.qos_level

    @property
    def qos_class(self) -> str:
        return self.pod.qos_class

    @property
    def key(self) -> str:
        return self.pod.uid

    def superseding(self, missed: "PodEvent") -> "PodEvent":
        return PodEvent(self.pod, missed.before)


@dataclass(frozen=True, slots=True)
class NodeResourcesEvent:
    """What the node can lend now."""

    millicores: int
    memory_bytes: int
    under_pressure: bool = False

    @property
    def key(self) -> str:
        return "node"


@dataclass(frozen=True, slots=True)
class NodePressureEvent:
    """Repeated for as long as the resource stays over its high watermark."""

    time: float
    """Seconds since the epoch."""
    resource: str

    @property
    def key(self) -> str:
        return self.resource
