"""Squeezes borrowers while owners stall, and evicts them one by one if that does not help."""

import math
from collections.abc import Iterator
from contextlib import suppress

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.eviction.shortages import Shortage
from resourcereader_agent.executor import table
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.stall_files import StallFiles, why_no_stalls
from resourcereader_agent.model.eviction_rule import EvictionRule, Measure
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.model.stalling import IO, Stall
from resourcereader_agent.qos.built_in import BuiltIn

FEATURE = "owner stalls"

_QUOTA = 1500
_DISK_LIMITS = {
    table.READ_BPS: 128 << 10,
    table.WRITE_BPS: 128 << 10,
    table.READ_IOPS: 16,
    table.WRITE_IOPS: 16,
}
# The kernel reclaims during the write, so page cache is taken in steps.
_CACHE_STEP_BYTES = 128 << 20
_CACHE_LEFT_BYTES = 16 << 20
# Long enough for the owner to fault its pages back in.
_SECONDS_BETWEEN_VICTIMS = 8


class OwnerStalls(BuiltIn):
    """The state machine says when. Containers keep their own limits, since this writes only to pods."""

    name = "OwnerStalls"
    _next_victim_at = -math.inf
    _is_checked = False

    @property
    def interval(self) -> float:
        return 1

    @property
    def enabled(self) -> bool:
        return bool(self._context.settings.stall_limit)

    async def run(self) -> None:
        context = self._context
        if not self._is_checked and (group := context.files.cgroups.group_folder("Guaranteed")):
            self._is_checked = True
            if why := why_no_stalls(context.files.cgroups, group):
                context.report_unsupported(FEATURE, why)
        updates = [
            update
            for resource, stall in context.machine.stalling.squeezed.items()
            for pod, cgroups in self._placed_pods()
            if pod.is_borrower and not pod.role.is_critical
            for update in self._squeeze(pod, cgroups.folder, resource, stall)
        ]
        self._writer.reconcile(updates, direct={each.folder for each in updates}, seize=True)
        for rule in context.settings.evictions.rules:
            if rule.measure is Measure.STALL and await context.relief.relieve(rule, self._assess):
                self._next_victim_at = context.clock() + _SECONDS_BETWEEN_VICTIMS

    def _squeeze(self, pod: AgentPod, folder: str, resource: str, stall: Stall) -> Iterator[Update]:
        owner, reason = Owner.of(pod), stall.described(resource)
        if resource == CPU:
            yield Update(owner, table.QUOTA, folder, _QUOTA, reason)
        elif resource == IO:
            for disk in stall.disks:
                for file, limit in _DISK_LIMITS.items():
                    yield Update(owner, file, table.on_disk(folder, disk), limit, reason)
        elif (high := self._memory_high(pod, folder)) is not None:
            yield Update(owner, table.MEMORY_HIGH, folder, high, reason)

    def _memory_high(self, pod: AgentPod, folder: str) -> int | None:
        """It only falls, and stops short of what cannot be reclaimed."""
        context = self._context
        with suppress(OSError, ValueError):
            current = StallFiles(context.files.cgroups, folder).memory_with_cache()
            held = context.files.read(table.Target(table.MEMORY_HIGH, folder)) or "max"
            least = _CACHE_LEFT_BYTES + (context.usage.level(pod.uid, MEMORY) or current)
            wanted = max(least, current - _CACHE_STEP_BYTES)
            # Not for every page that comes or goes.
            return int(held) if held != "max" and int(held) < wanted + _CACHE_LEFT_BYTES else wanted
        return None

    def _assess(self, rule: EvictionRule) -> Shortage | None:
        stalling = self._context.machine.stalling
        if rule.resource not in stalling.evicts_for or self._context.clock() < self._next_victim_at:
            return None
        stall = stalling.pressed[rule.resource]
        return Shortage(1, f"{stall.described(rule.resource)}, though borrowers are squeezed", stall.users)
