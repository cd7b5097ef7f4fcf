"""Which CPUs the best-effort group runs on."""

from collections.abc import Sequence, Set
from itertools import cycle, pairwise

from resourcereader_agent.host.topology import Cpu
from resourcereader_agent.model.cpu_lists import Cpus

_FEWEST = 2


def choose_cpus(
    budget: int, cpus: Sequence[Cpu], *, current_count: int, excluded: Set[int], lsr: Set[int]
) -> Cpus:
    """Grows by a tenth of the node a round. Empty only if every CPU is excluded."""
    usable = [cpu for cpu in cpus if cpu.id not in excluded]
    count = min(max(-(-budget // 1000), _FEWEST), current_count + -(-len(cpus) // 10), len(usable))
    pinned, shared = [cpu for cpu in usable if cpu.id in lsr], [cpu for cpu in usable if cpu.id not in lsr]
    from_pinned = count * len(pinned) // max(len(usable), 1)
    return frozenset(_spread(from_pinned, pinned) + _spread(count - from_pinned, shared))


def _spread(count: int, pool: Sequence[Cpu]) -> list[int]:
    """Whole cores first, so that borrowers share few with owners, and evenly over sockets and NUMA nodes."""
    by_place: dict[tuple[int, int], list[Cpu]] = {}
    for cpu in sorted(pool, key=lambda cpu: (cpu.core, cpu.id)):
        by_place.setdefault((cpu.numa_node, cpu.socket), []).append(cpu)
    buckets = sorted(by_place.values(), key=lambda bucket: (-len(bucket), bucket[0].id))
    turns, chosen = cycle(buckets), list[Cpu]()
    while count - len(chosen) >= 2 and any(map(_first_core, buckets)):
        bucket = next(turns)
        for cpu in _first_core(bucket):
            bucket.remove(cpu)
            chosen.append(cpu)
    if count - len(chosen) >= 2:
        turns = cycle(buckets)
    while len(chosen) < min(count, len(pool)):
        if bucket := next(turns):
            chosen.append(bucket.pop(0))
    return [cpu.id for cpu in chosen]


def _first_core(bucket: Sequence[Cpu]) -> Sequence[Cpu]:
    return next((pair for pair in pairwise(bucket) if pair[0].core == pair[1].core), ())
