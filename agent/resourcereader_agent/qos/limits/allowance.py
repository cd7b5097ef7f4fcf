"""From batch resources to what a pod and its containers may use."""

from collections.abc import Sequence
from typing import NamedTuple

from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, CPU, MEMORY
from resourcereader_agent.model.objects import AgentContainer


class Allowance(NamedTuple):
    """In millicores and bytes. None leaves the kubelet's value alone."""

    cpu_request: int | None
    cpu_limit: int | None
    memory_limit: int | None


def shares_for(millicores: int) -> int:
    return millicores * 1024 // 1000


def allowance(containers: Sequence[AgentContainer]) -> Allowance:
    """Of one container, or by Kubernetes' rule of a pod. It has a limit only if every container has one."""
    requests = [each.requests.get(BATCH_CPU, 0) + each.requests.get(CPU, 0) for each in containers]
    asks = any(BATCH_CPU in each.requests for each in containers)
    return Allowance(
        _peak(containers, requests) if asks else None,
        _limit(containers, BATCH_CPU, CPU),
        _limit(containers, BATCH_MEMORY, MEMORY),
    )


def _limit(containers: Sequence[AgentContainer], batch: str, ordinary: str) -> int | None:
    """Of a batch limit and an ordinary one the lower holds, so that neither is a way round the other."""
    limits = [min(filter(None, map(each.limits.get, (batch, ordinary))), default=0) for each in containers]
    return (
        _peak(containers, limits)
        if all(limits) and any(each.limits.get(batch) for each in containers)
        else None
    )


def _peak(containers: Sequence[AgentContainer], amounts: Sequence[int]) -> int:
    paired = list(zip(containers, amounts, strict=True))
    together = sum(amount for each, amount in paired if not each.runs_first)
    return max([together, *(amount for each, amount in paired if each.runs_first)])
