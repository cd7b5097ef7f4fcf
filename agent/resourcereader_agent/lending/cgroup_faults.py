"""Notices pods that the agent could not measure or limit."""

import asyncio
import math
from collections.abc import Callable, Iterator

from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.host.reach import CHECK_THE_DRIVERS, CHECK_THE_ROOTS, why_out_of_reach
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.usage.sampler import Sampler

_LOOK_SECONDS = 2
# A pod's status can say Running a moment before its cgroup shows, or after it has gone.
_LASTING_SECONDS = 10


class CgroupFaults:
    """Looks every few seconds, however often it is asked."""

    def __init__(
        self, sampler: Sampler, cgroups_of: Callable[[AgentPod], PodCgroups | None], *, dry_run: bool
    ) -> None:
        self._sampler = sampler
        self._cgroups_of = cgroups_of
        self._dry_run = dry_run
        self._clock = asyncio.get_running_loop().time
        self._look_at = -math.inf
        self._since: dict[str, float] = {}

    def lasting(self) -> str | None:
        if (now := self._clock()) >= self._look_at:
            self._look_at = now + _LOOK_SECONDS
            self._since = {fault: self._since.get(fault, now) for fault in self._faults()}
        return next((fault for fault, since in self._since.items() if now > since + _LASTING_SECONDS), None)

    def _faults(self) -> Iterator[str]:
        cgroups = self._sampler.cgroups
        running = [
            each
            for each in self._sampler.pods.values()
            if each.pod.phase == "Running" and each.pod.deleted_by is None and not each.gone_at
        ]
        for each in (each for each in running if each.is_borrower):
            if not each.meter.has_cgroup:
                yield f"the cgroup of the borrower {each.pod.key} cannot be found; {CHECK_THE_ROOTS}"
            elif (folder := self._occupied_folder(each.pod)) and cgroups.is_empty(folder):
                yield f"the borrower {each.pod.key} runs outside its cgroup; {CHECK_THE_DRIVERS}"
        folders = filter(None, (self._occupied_folder(each.pod) for each in running))
        if running and (fault := why_out_of_reach(cgroups, folders, must_write=not self._dry_run)):
            yield fault

    def _occupied_folder(self, pod: AgentPod) -> str | None:
        found = self._cgroups_of(pod) if pod.has_running_container else None
        return found.folder if found else None
