"""CPU burst: the static allowance, and scaling a throttled container's quota."""

from enum import Enum, auto

from resourcereader_agent.qos.cpu.budget import QUOTA_PER_MILLICORE

STATIC_POLICIES = ("cpuBurstOnly", "auto")
SCALING_POLICIES = ("cfsQuotaBurstOnly", "auto")
_SAVING_UNDER_PERCENT = 60


class NodeState(Enum):
    """How busy the shared CPUs are, against the burst policy's threshold."""

    IDLE = auto()
    COOLING = auto()
    OVERLOAD = auto()
    UNKNOWN = auto()


class Step(Enum):
    """In percent of the current quota."""

    UP = 120
    KEEP = 100
    DOWN = 80


def burst_microseconds(policy: str, limit_millicores: int, percent: int) -> int:
    """What is asked for. The executor holds it to what the kernel takes."""
    return limit_millicores * QUOTA_PER_MILLICORE * percent // 100 if policy in STATIC_POLICIES else 0


def node_state(shared_usage: int, shared_millicores: int, threshold_percent: int) -> NodeState:
    percent = 100 * shared_usage / shared_millicores if shared_millicores > 0 else 100
    if percent >= threshold_percent:
        return NodeState.OVERLOAD
    return NodeState.COOLING if percent >= 0.9 * threshold_percent else NodeState.IDLE


def step_for(state: NodeState, *, allowed: bool, throttled: bool) -> Step:
    if state is NodeState.OVERLOAD or not allowed:
        return Step.DOWN
    return Step.UP if throttled and state is NodeState.IDLE else Step.KEEP


def scaled(current: int, step: Step, *, base: int, percent: int) -> int:
    return max(base, min(current * step.value // 100, base * percent // 100))


class Limiter:
    """Lets a container spend above its limit for a while, and earn that back by staying well under it."""

    def __init__(self, capacity: int, *, start_fraction: float, now: float) -> None:
        self.capacity = capacity
        self._tokens = int(capacity * start_fraction)
        self._at = now

    def allows(self, now: float, usage_percent: int) -> bool:
        # Rounds come a hair early as often as late, and must not count as no time at all.
        seconds = int(now - self._at + 0.1)
        self._at += seconds
        if not _SAVING_UNDER_PERCENT <= usage_percent < 100:
            self._tokens += (100 - usage_percent) * seconds
        self._tokens = max(-self.capacity, min(self._tokens, self.capacity))
        return self._tokens > 0
