"""Remembers where each pod's cgroups are."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from resourcereader.model.changes import Change
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.open_file import read_if_present
from resourcereader_agent.model.objects import AgentPod

_SEARCH_SECONDS = 0.2


class PodCgroups(NamedTuple):
    folder: str
    containers: Mapping[str, str]
    """Folders by name, of those that have started and not ended. On v2, never the agent's own."""


class _Found(NamedTuple):
    pod: AgentPod
    cgroups: PodCgroups | None
    search_at: float | None
    """None once nothing is missing."""


class Places:
    """Searches again when a pod changes, and now and then while one of its cgroups is missing."""

    def __init__(self, cgroups: Cgroups, clock: Callable[[], float]) -> None:
        self.inner_cgroups: dict[str, str] = {}
        """By a container's folder: the one below it in which crun runs it, with a copy of its limits."""
        self._cgroups = cgroups
        self._clock = clock
        self._found: dict[str, _Found] = {}

    def of(self, pod: AgentPod) -> PodCgroups | None:
        found = self._found.get(pod.uid)
        if not found or found.pod is not pod or (found.search_at and self._clock() >= found.search_at):
            self._drop(pod.uid)
            found = self._found[pod.uid] = self._search(pod)
            for folder in found.cgroups.containers.values() if found.cgroups else ():
                if inner := self._cgroups.inner_folder(folder):
                    self.inner_cgroups[folder] = inner
        return found.cgroups

    def forget(self, changes: Sequence[Change[AgentPod]]) -> None:
        for old, new in changes:
            if old is not None and new is None:
                self._drop(old.uid)

    def _drop(self, uid: str) -> None:
        found = self._found.pop(uid, None)
        for folder in found.cgroups.containers.values() if found and found.cgroups else ():
            self.inner_cgroups.pop(folder, None)

    def _search(self, pod: AgentPod) -> _Found:
        again = self._clock() + _SEARCH_SECONDS
        if (folder := self._cgroups.pod_folder(pod)) is None:
            return _Found(pod, None, again)
        live = [each.name for each in pod.containers if each.name in pod.container_ids and not each.ended]
        found = {name: path for name in live if (path := self._cgroups.container_folder(pod, name))}
        containers = {name: path for name, path in found.items() if not self._is_out_of_bounds(path)}
        return _Found(pod, PodCgroups(folder, containers), again if len(found) < len(live) else None)

    def _is_out_of_bounds(self, folder: str) -> bool:
        """Systemd mounts v2 with `nsdelegate`, under which a container cannot write its own cgroup."""
        if not self._cgroups.is_v2:
            return False
        with suppress(OSError, ValueError):
            own = self._cgroups.inner_folder(folder) or folder
            members = read_if_present(f"{self._cgroups.mount_of('cpu')}/{own}/cgroup.procs") or ""
            return str(os.getpid()) in members.split()
        return False
