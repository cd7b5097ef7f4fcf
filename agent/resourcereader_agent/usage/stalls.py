"""Measures how long owners wait for CPU, memory and disks, and whether borrowers can be the cause."""

import math
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.host.stall_files import OwnLimits, StallFiles
from resourcereader_agent.model.stalling import IO, STALLING_RESOURCES, Stall
from resourcereader_agent.usage.sampler import Sampler

# Just under a second, so that every fourth tick is a reading.
_READING_SECONDS = 0.9
# A borrower that uses less is no cause. A squeeze takes it under these for CPU and disks.
LEAST_USE = {CPU: 30, MEMORY: 32 << 20, IO: 1 << 20}
# Beside an owner that does ten times their disk work, borrowers are not what fills the queue.
_LEAST_SHARE_OF_DISK = 0.1
_CLEARED_SECONDS = 600


class _Cleared(NamedTuple):
    """A stall that went on while borrowers were squeezed to nothing, and so is the owner's own."""

    percent: float
    until: float


@dataclass(slots=True)
class _Watched:
    files: StallFiles
    stalled: list[int] | None = None
    limits: OwnLimits | None = None
    """Read only while it stalls, as is the next."""
    disk_work: Mapping[str, int] | None = None
    cleared: dict[str, _Cleared] = field(default_factory=dict)


class _Suspicion(NamedTuple):
    uid: str
    resource: str
    percent: float
    """What the owner's own limits do not explain."""


class StallMeter:
    def __init__(self, sampler: Sampler) -> None:
        self.worst: dict[str, float] = {}
        """By resource, the largest share of the last second in which an owner waited, whatever the cause."""
        self._sampler = sampler
        self._watched: dict[str, _Watched] = {}
        self._felt: dict[str, Stall] = {}
        self._read_at = -math.inf

    def felt(self, now: float, limit: float, squeezed: Collection[str]) -> Mapping[str, Stall]:
        """By resource, the worst stall over `limit` percent that borrowers can be the cause of."""
        if (seconds := now - self._read_at) < _READING_SECONDS:
            return self._felt
        self._follow_pods()
        self._read_at, self._felt, self.worst = now, {}, {}
        over = {uid: shares for uid, shares in self._owners_percents(seconds) if max(shares) > limit}
        suspicions = [each for each in self._unexplained(over, seconds) if each.percent > limit]
        work = self._disk_work({uid for uid, shares in over.items() if shares[-1] > limit}, seconds)
        for uid, resource, percent in sorted(suspicions, key=lambda each: each.percent):
            cleared = self._watched[uid].cleared
            own = cleared[resource].percent if resource in cleared and now < cleared[resource].until else 0
            users, disks = self._disk_users(uid, work) if resource == IO else (self._users(resource), ())
            if users and percent - own > limit:
                self._felt[resource] = Stall(self._sampler.pods[uid].pod.key, round(percent), users, disks)
            elif not users and resource in squeezed and percent > own:
                cleared[resource] = _Cleared(percent, now + _CLEARED_SECONDS)
        return self._felt

    def close(self) -> None:
        for each in self._watched.values():
            each.files.close()
        self._watched, self._felt, self.worst = {}, {}, {}

    def _follow_pods(self) -> None:
        pods, cgroups = self._sampler.pods, self._sampler.cgroups
        for uid in self._watched.keys() - pods.keys():
            self._watched.pop(uid).files.close()
        for uid in pods.keys() - self._watched.keys() if cgroups.is_v2 else ():
            if folder := pods[uid].meter.folder:
                self._watched[uid] = _Watched(StallFiles(cgroups, folder))

    def _owners_percents(self, seconds: float) -> Iterator[tuple[str, list[float]]]:
        every = []
        for uid, each in self._watched.items():
            before, each.stalled = each.stalled, None
            if self._sampler.pods[uid].is_borrower:
                continue
            try:
                each.stalled = each.files.stalled_micros()
            except (OSError, ValueError):
                continue
            if before:
                every.append([_percent(a - b, seconds) for a, b in zip(each.stalled, before, strict=True)])
                yield uid, every[-1]
        columns = zip(STALLING_RESOURCES, zip(*every, strict=True), strict=False)
        self.worst = {resource: max(percents) / 100 for resource, percents in columns}

    def _unexplained(self, over: Mapping[str, list[float]], seconds: float) -> Iterator[_Suspicion]:
        for uid, each in self._watched.items():
            before, each.limits = each.limits, None
            if uid in over:
                with suppress(OSError, ValueError):
                    each.limits = each.files.own_limits()
            if before is None or each.limits is None:
                continue
            cpu, memory, disk = over[uid]
            # A counter falls when a container ends, and then nothing is known.
            if (throttled := each.limits.throttled_micros - before.throttled_micros) >= 0:
                yield _Suspicion(uid, CPU, cpu - _percent(throttled, seconds))
            # At its memory limit, a pod also waits for the disk to give back what was dropped.
            if each.limits.memory_hits == before.memory_hits:
                yield _Suspicion(uid, MEMORY, memory)
                yield _Suspicion(uid, IO, 0 if each.limits.has_disk_limit else disk)

    def _disk_work(self, waiting: Collection[str], seconds: float) -> dict[str, dict[str, float]]:
        """By pod and disk, in bytes a second."""
        rates = {}
        for uid, each in self._watched.items():
            before, each.disk_work = each.disk_work, None
            if uid in waiting or (waiting and self._sampler.pods[uid].is_borrower):
                with suppress(OSError):
                    each.disk_work = each.files.disk_work()
            if before is not None and each.disk_work is not None:
                done = {disk: work - before.get(disk, 0) for disk, work in each.disk_work.items()}
                rates[uid] = {disk: work / seconds for disk, work in done.items() if work > 0}
        return rates

    def _disk_users(
        self, owner: str, work: Mapping[str, Mapping[str, float]]
    ) -> tuple[dict[str, int], Collection[str]]:
        """On the owner's disks. An owner that got nothing done may be waiting for any."""
        own = work.get(owner, {})
        disks = own.keys() or {disk for each in work.values() for disk in each}
        rates = {uid: [work.get(uid, {}).get(disk, 0) for disk in disks] for uid in self._borrowers()}
        # Disk by disk, as a squeeze is.
        users = {uid: int(sum(each)) for uid, each in rates.items() if max(each, default=0) >= LEAST_USE[IO]}
        matters = sum(users.values()) >= _LEAST_SHARE_OF_DISK * sum(own.values())
        return (users if matters else {}), sorted(disks)

    def _users(self, resource: str) -> dict[str, int]:
        uses = {}
        for uid in self._borrowers():
            uses[uid] = usage.of(resource) if (usage := self._sampler.cache.latest(uid)) else 0
            if resource == MEMORY:
                with suppress(OSError, ValueError):
                    uses[uid] = max(uses[uid], self._watched[uid].files.memory_with_cache())
        return {uid: use for uid, use in uses.items() if use >= LEAST_USE[resource]}

    def _borrowers(self) -> list[str]:
        return [uid for uid in self._watched if self._sampler.pods[uid].is_borrower]


def _percent(micros: int, seconds: float) -> float:
    return min(max(micros / seconds / 10_000, 0), 100)
