"""Reads and writes the files of the table, and hides the quirks of each."""

import errno
import math
import os
from contextlib import suppress
from pathlib import Path

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader_agent.executor import disk_lines
from resourcereader_agent.executor.formats import MIN_SHARES, Limit, Presence, Value
from resourcereader_agent.executor.qdiscs import Qdiscs
from resourcereader_agent.executor.table import (
    CPUSET,
    FILES,
    IDLE,
    QDISC,
    QUOTA,
    RESCTRL_GROUP,
    SCHED_FEATURE,
    SCHEMATA,
    SHARES,
    CgroupFile,
    DiskFile,
    NetworkPart,
    Target,
)
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.network import Way
from resourcereader_agent.host.open_file import read_if_present

PERIOD = 100_000
"""Callers give and get quotas as if every cgroup had this period, in microseconds."""
MIN_QUOTA = 1000


class KernelFiles:
    """In a dry run, writes go to memory, and later reads find them there."""

    def __init__(self, host_root: Path, cgroups: Cgroups, *, dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.cgroups = cgroups
        self.qdiscs = Qdiscs()
        self._host_root = host_root
        self._pretended: dict[Target, str] = {}

    def path(self, target: Target) -> str:
        """Raises `InputError` for a file that is not in the table, or a folder outside that file's root."""
        root, inside = self._locate(target)
        return f"{root}/{inside}" if inside else root

    def has(self, target: Target) -> bool:
        return os.access(self.path(target), os.F_OK)

    def read(self, target: Target) -> str | None:
        """None if the kernel lacks the file, or its cgroup has gone."""
        if isinstance(file := FILES.get(target.file), NetworkPart):
            return self._pretended[target] if target in self._pretended else self._read_network(target)
        path = self.path(target)
        if target.file == RESCTRL_GROUP:
            return self._pretended.get(target, Presence.PRESENT if Path(path).is_dir() else Presence.ABSENT)
        text = read_if_present(path)
        if target.file == SCHEMATA:
            # It comes into being with its group.
            text = text or ""
        if text is None:
            self._pretended.pop(target, None)
        elif target in self._pretended:
            return self._pretended[target]
        elif isinstance(file, DiskFile):
            return disk_lines.limit_in(text, *self._disk_and_key(target, file))
        elif target.file == SCHED_FEATURE:
            mentions = [word for word in text.split() if word.removeprefix("NO_") == target.folder]
            return mentions[-1] if mentions else None
        elif target.file == SHARES and self.read(Target(IDLE, target.folder)) == "1":
            # An idle cgroup shows a weight that cannot be written back.
            return self.render(target, MIN_SHARES)
        return text

    def render(self, target: Target, value: Value) -> str:
        render, v2 = FILES[target.file].format.render, self.cgroups.is_v2
        if target.file != QUOTA:
            return render(value, v2=v2)
        period = self._period(target.folder)
        quota = render(None if value is None else max(int(str(value)) * period // PERIOD, MIN_QUOTA), v2=v2)
        return f"{quota} {period}" if v2 else quota

    def quota_in(self, folder: str, text: str | None) -> int | None:
        """None for no quota."""
        quota = math.inf if text is None else Limit().meaning(text)
        return None if quota == math.inf else int(quota) * PERIOD // self._period(folder)

    def quota(self, folder: str) -> int | None:
        return self.quota_in(folder, self.read(Target(QUOTA, folder)))

    def write(self, target: Target, text: str) -> None:
        if self.dry_run:
            self._pretended[target] = text
        elif isinstance(file := FILES[target.file], DiskFile):
            self._write_disk_limit(target, file, text)
        elif target.file == QDISC:
            self.qdiscs.set_presence(Way.parse(target.folder), present=text == Presence.PRESENT)
        elif isinstance(file, NetworkPart):
            self.qdiscs.set_classes(Way.parse(target.folder), text)
        elif target.file == RESCTRL_GROUP:
            _set_presence(Path(self._confined(target)), present=text == Presence.PRESENT)
        elif target.file == CPUSET and not text:
            self._clear_cpuset(target)
        elif text:
            # Only a plain directory lacks a new group's files, and only there does appending matter.
            flags = {SCHEMATA: os.O_CREAT | os.O_TRUNC, SCHED_FEATURE: os.O_APPEND}.get(
                target.file, os.O_TRUNC
            )
            _write(self._confined(target), f" {text}" if target.file == SCHED_FEATURE else text, flags)
            if (target.file, text) == (IDLE, "0") and self.has(shares := Target(SHARES, target.folder)):
                # The kernel has just reset the weight to its default.
                self.write(shares, self.render(shares, MIN_SHARES))

    def join_resctrl_group(self, group: str, thread: int) -> None:
        if not self.dry_run:
            _write(
                f"{self._confined(Target(RESCTRL_GROUP, group))}/tasks", str(thread), os.O_CREAT | os.O_APPEND
            )

    def _read_network(self, target: Target) -> str | None:
        way = Way.parse(target.folder)
        try:
            if target.file == QDISC:
                return Presence.PRESENT if self.qdiscs.is_present(way) else Presence.ABSENT
            return self.qdiscs.classes(way)
        except OSError as error:
            if error.errno != errno.ENODEV:
                raise
            return None

    def _disk_and_key(self, target: Target, file: DiskFile) -> tuple[str, str]:
        return target.folder.rpartition("@")[2], file.v2_key if self.cgroups.is_v2 else ""

    def _write_disk_limit(self, target: Target, file: DiskFile, limit: str) -> None:
        path, (disk, key) = self._confined(target), self._disk_and_key(target, file)
        text = read_if_present(path) or ""
        # The kernel keeps the other disks' lines either way. A plain file does not.
        flags = os.O_APPEND if disk_lines.has_other_disks(text, disk) else os.O_TRUNC
        _write(path, disk_lines.line_with(text, disk, key, limit), flags)

    def _clear_cpuset(self, target: Target) -> None:
        try:
            _write(self._confined(target), "", os.O_TRUNC)
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            # Older kernels do not let a cgroup with tasks go back to its parent's list. Every CPU is as good.
            self.write(target, (self._host_root / "sys/devices/system/cpu/possible").read_text().strip())

    def _period(self, folder: str) -> int:
        name = "cpu.max" if self.cgroups.is_v2 else "cpu.cfs_period_us"
        words = (read_if_present(f"{self.cgroups.mount_of('cpu')}/{folder}/{name}") or "").split()
        periods = words[1:] if self.cgroups.is_v2 else words
        return max(int(periods[0]), 1) if periods else PERIOD

    def _locate(self, target: Target) -> tuple[str, str]:
        name, folder = target
        if (file := FILES.get(name)) is None or isinstance(file, NetworkPart):
            raise InputError(f"the agent does not write a file {quoted(name)}")
        folder = folder.rpartition("@")[0] if isinstance(file, DiskFile) else folder
        parts = folder.split("/")
        if ".." in parts or "\0" in folder or (isinstance(file, CgroupFile) and {"", "."} & set(parts)):
            raise InputError(f"{quoted(folder)} is not a folder below the root of {name}")
        if isinstance(file, CgroupFile):
            on_disk = (self.cgroups.is_v2 and file.v2_name) or name
            return self.cgroups.mount_of(name.partition(".")[0]), f"{folder}/{on_disk}"
        roots = [self._host_root / root for root in file.roots]
        root = str(next(filter(os.path.exists, roots), roots[0]))
        return root, {SCHED_FEATURE: "", RESCTRL_GROUP: folder, SCHEMATA: f"{folder}/{name}"}.get(name, name)

    def _confined(self, target: Target) -> str:
        root, path = os.path.realpath(self._locate(target)[0]), os.path.realpath(self.path(target))
        if not Path(path).is_relative_to(root):
            raise InputError(f"{self.path(target)} is a link that leads out of {root}")
        return path


def _write(path: str, text: str, flags: int) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CLOEXEC | os.O_NOFOLLOW | flags, 0o644)
    try:
        os.write(descriptor, f"{text}\n".encode())
    finally:
        os.close(descriptor)


def _set_presence(group: Path, *, present: bool) -> None:
    if present:
        group.mkdir(exist_ok=True)
        return
    # The kernel removes a group's files itself, and returns its tasks to the root. A plain directory can't.
    for name in ("tasks", SCHEMATA):
        with suppress(OSError):
            (group / name).unlink()
    group.rmdir()
