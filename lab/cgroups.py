"""A kubelet's cgroup tree with real processes in it, made below this process's own cgroups (v1 only)."""

import os
import secrets
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Self

from lab.cluster import Object
from lab.processes import Process, wait_for

_CONTROLLERS = ("cpuacct", "memory")
_CLASS_FOLDERS = {"Guaranteed": "", "Burstable": "burstable", "BestEffort": "besteffort"}
# Joins the cgroups first, so that its memory is charged to them. It ends itself if nobody else does.
_LOAD = """
import os, signal, sys, time
signal.alarm(900)
for folder in sys.argv[3:]:
    with open(folder + "/cgroup.procs", "w") as procs:
        procs.write(str(os.getpid()))
held = b"x" * (int(sys.argv[2]) << 20)
print("loaded", flush=True)
while sys.argv[1] == "True":
    pass
time.sleep(900)
"""


class NoCgroupsError(Exception):
    pass


class KubeletTree:
    """`host_root` shows the real /proc, and this tree as the whole of /sys/fs/cgroup."""

    def __init__(self, folder: Path) -> None:
        self.host_root = folder / "host"
        self._folder = folder
        self._roots: dict[str, Path] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        own = {controller: path for _, controllers, path in lines for controller in controllers.split(",")}
        mounts = self.host_root / "sys/fs/cgroup"
        mounts.mkdir(parents=True)
        (self.host_root / "proc").symlink_to("/proc")
        name = f"resourcereader-{secrets.token_hex(4)}"
        try:
            for controller in _CONTROLLERS:
                root = Path(f"/sys/fs/cgroup/{controller}{own[controller]}") / name
                root.mkdir()
                self._cleanup.callback(_remove_tree, root)
                self._roots[controller] = root
                (mounts / controller).symlink_to(root)
        except (KeyError, OSError) as error:
            self._cleanup.close()
            raise NoCgroupsError(f"this needs root and cgroup v1: {error!r}") from None
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def make(self, stored_pod: Object) -> list[Path]:
        qos, uid = _CLASS_FOLDERS[stored_pod["status"]["qosClass"]], stored_pod["metadata"]["uid"]
        folders = [root / "kubepods" / qos / f"pod{uid}" for root in self._roots.values()]
        for folder in folders:
            folder.mkdir(parents=True, exist_ok=True)
        return folders

    def run(self, stored_pod: Object, *, spin: bool = False, mib: int = 0) -> Process:
        command = [sys.executable, "-S", "-c", _LOAD, str(spin), str(mib), *map(str, self.make(stored_pod))]
        process = self._cleanup.enter_context(
            Process(command, self._folder / f"load-{secrets.token_hex(4)}.log")
        )
        wait_for(lambda: "loaded" in process.output, pause=0.002)
        return process


def _remove_tree(root: Path) -> None:
    def removed() -> bool:
        for folder, _, _ in os.walk(root, topdown=False):
            with suppress(OSError):
                Path(folder).rmdir()
        return not root.exists()

    wait_for(removed)
