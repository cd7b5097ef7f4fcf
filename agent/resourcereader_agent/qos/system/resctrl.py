"""Gives each class its part of the L3 cache and of memory bandwidth."""

import math
from collections.abc import Iterator
from contextlib import suppress

from resourcereader_agent.executor.formats import Presence
from resourcereader_agent.executor.table import RESCTRL_GROUP, SCHEMATA
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.resctrl import Hardware, NoResctrlError, group_threads, read_hardware
from resourcereader_agent.qos.built_in import BuiltIn
from resourcereader_agent.qos.system.resctrl_shares import l3_mask, memory_bandwidth

# A new thread inherits its group, so only a new container or an exec needs moving.
_SWEEP_SECONDS = 10


class Resctrl(BuiltIn):
    """Keeps a resctrl group for each class, and moves pods' threads into theirs."""

    name = "RdtResctrl"
    _hardware: Hardware | None = None
    _swept: frozenset[tuple[str, str]] = frozenset()
    _sweep_at = -math.inf

    @property
    def enabled(self) -> bool:
        return bool(self._qos.resctrl_by_class)

    async def run(self) -> None:
        try:
            self._hardware = self._hardware or read_hardware(self._context.host.root)
        except NoResctrlError as error:
            self._context.report_unsupported(self.name, str(error))
            return
        self._writer.reconcile(self._updates(self._hardware))
        self._move_threads()

    def _updates(self, hardware: Hardware) -> Iterator[Update]:
        for group, share in self._qos.resctrl_by_class.items():
            owner, start, end = (
                Owner("group", group),
                share.cat_range_start_percent,
                share.cat_range_end_percent,
            )
            mask = l3_mask(hardware.full_mask, start, end, fewest_bits=hardware.fewest_bits)
            if mask is None:
                self._context.report_unsupported("L3 allocation", f"the mask {hardware.full_mask:x} has gaps")
            bandwidth = memory_bandwidth(hardware.vendor, share.mba_percent)
            if "MB" not in hardware.domains and share.mba_percent < 100:
                self._context.report_unsupported("memory bandwidth allocation", "the CPU lacks MBA")
            lines = [
                f"{resource}:" + "".join(f"{domain}={value};" for domain in hardware.domains[resource])
                for resource, value in (("L3", mask and f"{mask:x}"), ("MB", bandwidth))
                if value and resource in hardware.domains
            ]
            yield Update(owner, RESCTRL_GROUP, group, Presence.PRESENT, "resctrl is enabled for its class")
            if lines:
                yield Update(owner, SCHEMATA, group, "\n".join(lines), "its class's resctrl QoS")

    def _move_threads(self) -> None:
        context, groups = self._context, self._qos.resctrl_by_class
        folders = {
            (group, folder)
            for pod, cgroups in self._placed_pods()
            if (group := pod.role.effective_class.replace("LSE", "LSR")) in groups
            and (pod.is_borrower or "node.koordinator.sh/resctrl" not in pod.annotations)
            for folder in (cgroups.folder, *cgroups.containers.values())
        }
        due = folders if context.clock() >= self._sweep_at else folders - self._swept
        if context.clock() >= self._sweep_at:
            self._sweep_at = context.clock() + _SWEEP_SECONDS
        self._swept, cgroups = frozenset(folders), context.files.cgroups
        for group in {group for group, _ in due}:
            own = {folder for each, folder in due if each == group}
            # The sandbox is below the pod, and no status names it.
            every = own.union(*(cgroups.below("cpu", folder) for folder in own))
            threads = set[int]().union(*map(cgroups.threads, every))
            for thread in sorted(threads - group_threads(context.host.root, group)):
                # Most likely it has just ended.
                with suppress(OSError):
                    context.files.join_resctrl_group(group, thread)
