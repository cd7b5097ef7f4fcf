"""How much CPU the best-effort group may have. Amounts are millicores."""

from dataclasses import dataclass

QUOTA_PER_MILLICORE = 100
_LEAST_SUPPRESSED = 20
_LEAST_THROTTLED = 10


@dataclass(frozen=True, kw_only=True)
class CpuUsage:
    node: int
    best_effort: int
    """Of pods and host applications, as is the next."""
    others: int


def suppression_budget(
    usage: CpuUsage, *, capacity: int, reserved: int, threshold: int, least_percent: int | None
) -> int:
    system = max(usage.node - usage.best_effort - usage.others, 0, reserved)
    budget = capacity * threshold // 100 - usage.others - system
    return budget if least_percent is None else max(budget, capacity * least_percent // 100)


def suppressed(budget: int, *, capacity: int, current: int | None) -> int | None:
    """Koordinator's next quota, or None to keep this one. A cut is whole, and so is the first write."""
    target = max(budget, _LEAST_SUPPRESSED)
    if current is None:
        return target
    if abs(target - current) * 100 < capacity and target != _LEAST_SUPPRESSED:
        return None
    return min(target, current + capacity // 10)


def throttled(budget: int, *, current: int | None, jitter: int, recover: int) -> int | None:
    """Volcano's next quota, or None to keep the current one."""
    target = max(budget, 0)
    if current is None:
        return target
    if abs(target - current) * 100 < current * max(jitter, 1):
        return None
    return min(target, current + max(current * recover // 100, _LEAST_THROTTLED))
