"""A kubelet's cgroup tree with real processes in it, made below this process's own cgroups."""

import os
import secrets
import sys
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Self

from lab.cluster import Object
from lab.processes import Process, wait_for
from resourcereader import Quantity

_MOUNT = Path("/sys/fs/cgroup")
_V1_CONTROLLERS = ("cpu", "cpuacct", "cpuset", "memory", "blkio")
_CLASS_FOLDERS = {
    "Guaranteed": "kubepods",
    "Burstable": "kubepods/burstable",
    "BestEffort": "kubepods/besteffort",
}
_SETTINGS = (
    "cpu.shares cpu.weight cpu.idle cpu.cfs_quota_us cpu.max cpu.cfs_burst_us cpu.max.burst cpuset.cpus "
    "memory.limit_in_bytes memory.max memory.min memory.low memory.high memory.oom.group io.max "
    "blkio.throttle.read_bps_device blkio.throttle.write_bps_device blkio.throttle.read_iops_device "
    "blkio.throttle.write_iops_device"
)
# Joins the cgroups first, so that its memory is charged to them. It ends itself if nobody else does.
_JOIN = """
import os, signal, sys, time
signal.alarm(1800)
for folder in sys.argv[1:]:
    with open(folder + "/cgroup.procs", "w") as procs:
        procs.write(str(os.getpid()))
"""
_LOAD = """
held = b"x" * ({mib} << 20)
print("loaded", flush=True)
while {spin}:
    pass
time.sleep(1800)
"""


class NoCgroupsError(Exception):
    pass


class KubeletTree:
    """`host_root` shows the real usage and CPUs, and this tree as the whole of /sys/fs/cgroup.

    It shows nothing of /proc/sys, so that no host-wide setting can be reached through it.
    """

    def __init__(self, folder: Path) -> None:
        self.host_root = folder / "host"
        self.is_v2 = (_MOUNT / "cgroup.controllers").exists()
        self._folder = folder
        self._roots: dict[str, Path] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        own = {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
        for shown in ("proc/stat", "proc/meminfo", "sys/devices"):
            self._link(shown, Path("/", shown))
        name, made = f"resourcereader-{secrets.token_hex(4)}", set()
        try:
            for controller in ("",) if self.is_v2 else _V1_CONTROLLERS:
                root = Path(f"{_MOUNT}/{controller}{own[controller]}").resolve() / name
                if root not in made:
                    made.add(root)
                    self._make(root)
                    self._cleanup.callback(remove_tree, root)
                self._roots[controller] = root
                self._link(f"sys/fs/cgroup/{controller}", root)
            for group in _CLASS_FOLDERS.values():
                self.make_folder(group)
            self.set_shares(_CLASS_FOLDERS["BestEffort"], 2)
        except (KeyError, OSError) as error:
            self._cleanup.close()
            raise NoCgroupsError(f"this needs root, and on cgroup v2 the root cgroup: {error!r}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def path(self, folder: str, file: str) -> Path:
        return self._roots["" if self.is_v2 else file.partition(".")[0]] / folder / file

    def settings(self) -> dict[str, str]:
        return settings_under(self._roots.values())

    def make_folder(self, folder: str) -> list[Path]:
        paths = list(dict.fromkeys(root / folder for root in self._roots.values()))
        for path in paths:
            self._make(path)
        return paths

    def make(self, stored_pod: Object) -> list[Path]:
        """As the kubelet and the runtime would. Returns the first container's cgroups, or else the pod's."""
        folder, resources = (
            folder_of(stored_pod),
            [each["resources"] for each in stored_pod["spec"]["containers"]],
        )
        if self.path(folder, "cpu.stat").exists():
            return self.make_folder(folder_of(stored_pod, 0))
        self._make_with_resources(folder, resources)
        for index, _ in enumerate(stored_pod["status"].get("containerStatuses", ())):
            self._make_with_resources(folder_of(stored_pod, index), [resources[index]])
        return self.make_folder(folder_of(stored_pod, 0))

    def remove(self, folder: str) -> None:
        for root in self._roots.values():
            remove_tree(root / folder)

    def set_shares(self, folder: str, shares: int) -> None:
        weight = 1 + (shares - 2) * 9999 // 262_142
        name, value = ("cpu.weight", weight) if self.is_v2 else ("cpu.shares", shares)
        self.path(folder, name).write_text(str(value))

    def set_quota(self, folder: str, quota: int | None) -> None:
        name, unlimited = ("cpu.max", "max") if self.is_v2 else ("cpu.cfs_quota_us", "-1")
        self.path(folder, name).write_text(str(quota or unlimited))

    def run(self, stored_pod: Object, *, spin: bool = False, mib: int = 0, script: str = "") -> Process:
        """A script of the caller's own must print `loaded`."""
        code = _JOIN + (script or _LOAD.format(spin=spin, mib=mib))
        command = [sys.executable, "-S", "-c", code, *map(str, self.make(stored_pod))]
        process = self._cleanup.enter_context(
            Process(command, self._folder / f"load-{secrets.token_hex(4)}.log")
        )
        wait_for(lambda: "loaded" in process.output, pause=0.002)
        return process

    def _make_with_resources(self, folder: str, resources: list[Object]) -> None:
        self.make_folder(folder)
        requests, limits = (
            [int(Quantity.parse(each.get(side, {}).get("cpu", "0")).value * 1000) for each in resources]
            for side in ("requests", "limits")
        )
        self.set_shares(folder, max(2, sum(requests) * 1024 // 1000))
        if all(limits):
            self.set_quota(folder, sum(limits) * 100)

    def _make(self, path: Path) -> None:
        if path.exists():
            return
        self._make(path.parent)
        if self.is_v2 and any(path.parent.is_relative_to(root) for root in self._roots.values()):
            (path.parent / "cgroup.subtree_control").write_text("+cpu +cpuset +memory +io")
        path.mkdir()
        for name in () if self.is_v2 else ("cpuset.cpus", "cpuset.mems"):
            if (path / name).exists():
                (path / name).write_text((path.parent / name).read_text())

    def _link(self, shown: str, real: Path) -> None:
        (self.host_root / shown).parent.mkdir(parents=True, exist_ok=True)
        (self.host_root / shown).symlink_to(real)


def settings_under(roots: Iterable[Path]) -> dict[str, str]:
    """What every file holds that the agent might write."""
    settings = {}
    for folder, _, names in chain.from_iterable(map(os.walk, roots)):
        for name in set(names) & set(_SETTINGS.split()):
            # A cgroup may go at any moment.
            with suppress(OSError):
                settings[f"{folder}/{name}"] = Path(folder, name).read_text()
    return settings


def folder_of(stored_pod: Object, container: int | None = None) -> str:
    """The pod's own, if that container has not started."""
    status = stored_pod["status"]
    folder = f"{_CLASS_FOLDERS[status['qosClass']]}/pod{stored_pod['metadata']['uid']}"
    started = status.get("containerStatuses", ())
    if container is None or container >= len(started):
        return folder
    return f"{folder}/{started[container]['containerID'].partition('://')[2]}"


def remove_tree(root: Path) -> None:
    def removed() -> bool:
        for folder, _, _ in os.walk(root, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
        return not root.exists()

    wait_for(removed)
