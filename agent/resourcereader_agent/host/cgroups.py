"""Where the kubelet puts pods and containers, and how to read their usage on cgroup v1 and v2."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from resourcereader_agent.host.open_file import OpenFile
from resourcereader_agent.objects import AgentPod

_CLASS_FOLDERS = {"Guaranteed": (), "Burstable": ("burstable",), "BestEffort": ("besteffort",)}
_SCOPE_PREFIXES = {"containerd": "cri-containerd-", "cri-o": "crio-", "docker": "docker-"}
# Ids come from objects that users write, and must not lead anywhere else.
_SAFE_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,127}")


@dataclass(frozen=True, slots=True)
class Counter:
    """A figure in a cgroup file: the sum of some keys, the first of them required, or the bare content."""

    mounts: tuple[str, ...]
    file: str
    keys: tuple[bytes, ...] = ()
    scale: int = 1

    def parse(self, content: bytes) -> int:
        if not self.keys:
            return int(content) * self.scale
        total, content = 0, b"\n" + content
        for key in self.keys:
            if (start := content.find(key)) >= 0:
                total += int(content[start + len(key) : content.index(b"\n", start + 1)])
            elif key is self.keys[0]:
                raise ValueError(f"{self.file} lacks {key.decode().strip()}")
        return total * self.scale


def _keys(names: str) -> tuple[bytes, ...]:
    return tuple(f"\n{name} ".encode() for name in names.split())


@dataclass(frozen=True, slots=True)
class Version:
    cpu_nanos: Counter
    memory_bytes: Counter
    """What only ending the pod would free. Page cache and reclaimable slab are left out."""


V1 = Version(
    Counter(("cpuacct", "cpu,cpuacct", "cpu"), "cpuacct.usage"),
    Counter(("memory",), "memory.stat", _keys("total_rss total_shmem")),
)
V2 = Version(
    Counter(("",), "cpu.stat", _keys("usage_usec"), scale=1000),
    Counter(
        ("",),
        "memory.stat",
        _keys("anon shmem kernel_stack pagetables percpu sock vmalloc slab_unreclaimable"),
    ),
)


class Cgroup:
    def __init__(self, version: Version, folder: str, cpu: Path, memory: Path) -> None:
        self.folder = folder
        self._version = version
        self._cpu, self._memory = OpenFile(cpu), OpenFile(memory)

    def read(self) -> tuple[int, int]:
        """CPU time in nanoseconds, and memory in bytes. Raises `OSError` or `ValueError`."""
        version = self._version
        return version.cpu_nanos.parse(self._cpu.read()), version.memory_bytes.parse(self._memory.read())

    def close(self) -> None:
        self._cpu.close()
        self._memory.close()


class Cgroups:
    """Finds a cgroup by trying the names of each driver, so no setting can disagree with the kubelet."""

    def __init__(self, host_root: Path, kubelet_root: str = "") -> None:
        self._mount = host_root / "sys/fs/cgroup"
        self._version = V2 if (self._mount / "cgroup.controllers").exists() else V1
        self._parents = (
            *(part.removesuffix(".slice") for part in kubelet_root.split("/") if part),
            "kubepods",
        )

    def of_pod(self, pod: AgentPod) -> Cgroup | None:
        return self._first(self._pod_folders(pod))

    def of_container(self, pod: AgentPod, name: str) -> Cgroup | None:
        runtime, _, identifier = pod.container_ids.get(name, "").partition("://")
        if not _SAFE_ID.fullmatch(identifier):
            return None
        scope = (
            _SCOPE_PREFIXES.get(runtime, f"{runtime}-" if _SAFE_ID.fullmatch(runtime) else "") + identifier
        )
        leaves = (identifier, f"{scope}.scope", scope)
        return self._first(f"{folder}/{leaf}" for folder in self._pod_folders(pod) for leaf in leaves)

    def _pod_folders(self, pod: AgentPod) -> Iterator[str]:
        if not _SAFE_ID.fullmatch(pod.cgroup_id):
            return
        known = pod.qos_class in _CLASS_FOLDERS
        for qos in [_CLASS_FOLDERS[pod.qos_class]] if known else _CLASS_FOLDERS.values():
            names = (*self._parents, *qos, f"pod{pod.cgroup_id}")
            yield "/".join(names)
            yield _slices(names)

    def _first(self, folders: Iterator[str]) -> Cgroup | None:
        for folder in folders:
            if (cpu := self._locate(self._version.cpu_nanos, folder)) and (
                memory := self._locate(self._version.memory_bytes, folder)
            ):
                return Cgroup(self._version, folder, cpu, memory)
        return None

    def _locate(self, counter: Counter, folder: str) -> Path | None:
        paths = (self._mount / mount / folder / counter.file for mount in counter.mounts)
        return next((path for path in paths if os.path.exists(path)), None)  # noqa: PTH110 (never raises)


def _slices(names: Sequence[str]) -> str:
    """systemd nests `a-b.slice` in `a.slice`, so a dash within a name becomes an underscore."""
    escaped = [name.replace("-", "_") for name in names]
    return "/".join("-".join(escaped[: depth + 1]) + ".slice" for depth in range(len(escaped)))
