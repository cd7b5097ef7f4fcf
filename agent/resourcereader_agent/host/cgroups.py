"""Where the kubelet puts pods and containers, and how to read their usage on cgroup v1 and v2."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from resourcereader_agent.host.open_file import KeptFiles, OpenFile, read_if_present
from resourcereader_agent.host.subfolders import Subfolders
from resourcereader_agent.model.cpu_lists import Cpus, parse_cpus
from resourcereader_agent.model.objects import AgentPod

_CLASS_FOLDERS = {"Guaranteed": (), "Burstable": ("burstable",), "BestEffort": ("besteffort",)}
_SCOPE_PREFIXES = {"containerd": "cri-containerd-", "cri-o": "crio-", "docker": "docker-"}
_SHARED_MOUNTS = {"cpu": ("cpu,cpuacct", "cpuacct,cpu")}
_THROTTLED = re.compile(r"nr_throttled (\d+)")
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
    hot_cache: re.Pattern[bytes]


V1 = Version(
    Counter(("cpuacct", "cpu,cpuacct", "cpu"), "cpuacct.usage"),
    Counter(("memory",), "memory.stat", _keys("total_rss total_shmem")),
    re.compile(rb"\ntotal_active_file (\d{1,20})"),
)
V2 = Version(
    Counter(("",), "cpu.stat", _keys("usage_usec"), scale=1000),
    Counter(
        ("",),
        "memory.stat",
        _keys("anon shmem kernel_stack pagetables percpu sock vmalloc slab_unreclaimable"),
    ),
    re.compile(rb"\nactive_file (\d{1,20})"),
)


# None, and kind's.
_USUAL_ROOTS = ((), ("kubelet",))


class Cgroup:
    """One cgroup's usage counters, with their files kept open."""

    def __init__(self, version: Version, folder: str, cpu: Path, memory: Path) -> None:
        self.folder = folder
        self.hot_cache_bytes = 0
        """At the last reading: the page cache that is being read again and again."""
        self._version = version
        self._cpu, self._memory = OpenFile(cpu), OpenFile(memory)

    def read(self) -> tuple[int, int]:
        """CPU time in nanoseconds, and memory in bytes. Raises `OSError` or `ValueError`."""
        version, memory = self._version, self._memory.read()
        self.hot_cache_bytes = int(found[1]) if (found := version.hot_cache.search(memory)) else 0
        return version.cpu_nanos.parse(self._cpu.read()), version.memory_bytes.parse(memory)

    def close(self) -> None:
        self._cpu.close()
        self._memory.close()


class Cgroups:
    """Finds a cgroup by trying the names of each driver, so no setting can disagree with the kubelet."""

    def __init__(self, host_root: Path, kubelet_root: str = "") -> None:
        self._mount = host_root / "sys/fs/cgroup"
        self._version = V2 if (self._mount / "cgroup.controllers").exists() else V1
        self._mounts: dict[str, str] = {}
        self._subfolders = Subfolders()
        self.kept = KeptFiles()
        given = tuple(part.removesuffix(".slice") for part in kubelet_root.split("/") if part)
        self._roots = [(*root, "kubepods") for root in ([given] if given else _USUAL_ROOTS)]

    @property
    def is_v2(self) -> bool:
        return self._version is V2

    def mount_of(self, controller: str) -> str:
        if controller not in self._mounts:
            names = ("",) if self.is_v2 else (controller, *_SHARED_MOUNTS.get(controller, ()))
            paths = [str(self._mount / name) for name in names]
            if (found := next(filter(os.path.isdir, paths), None)) is None:
                return paths[0]
            self._mounts[controller] = found
        return self._mounts[controller]

    def of_pod(self, pod: AgentPod) -> Cgroup | None:
        return self._first(self._pod_folders(pod))

    def of_container(self, pod: AgentPod, name: str) -> Cgroup | None:
        return self._first(_container_folders(pod, name, self._pod_folders(pod)))

    def of_folder(self, folder: str) -> Cgroup | None:
        return self._first(iter([folder]))

    def pod_folder(self, pod: AgentPod) -> str | None:
        return self._existing(self._pod_folders(pod))

    def container_folder(self, pod: AgentPod, name: str) -> str | None:
        return self._existing(_container_folders(pod, name, self._pod_folders(pod)))

    def inner_folder(self, container_folder: str) -> str | None:
        return self._existing(iter([f"{container_folder}/container"]))

    def is_static(self, pod: AgentPod) -> bool:
        """Whether it really runs under the hash that it claims."""
        return any(self._proven_static_folders(pod))

    def group_folder(self, qos_class: str) -> str | None:
        """The parent of the pods of a Kubernetes class. Guaranteed's is also the parent of the other two."""
        return self._existing(self._spellings(_CLASS_FOLDERS[qos_class]))

    def below(self, controller: str, folder: str) -> list[str]:
        """Every cgroup under this one, at any depth."""
        return self._subfolders.below(self.mount_of(controller), folder)

    def is_empty(self, folder: str) -> bool:
        """Whether the kernel says that no container is in it."""
        path = f"{self.mount_of('memory')}/{folder}"
        if self.is_v2:
            return "populated 0" in (read_if_present(f"{path}/cgroup.events") or "")
        return not self.below("memory", folder) and read_if_present(f"{path}/tasks") == ""

    def threads(self, folder: str) -> set[int]:
        path = f"{self.mount_of('cpu')}/{folder}/{'cgroup.threads' if self.is_v2 else 'tasks'}"
        # A thread outside the reader's PID namespace shows as 0.
        return set(map(int, (read_if_present(path) or "").split())) - {0}

    def throttled_periods(self, folder: str) -> int | None:
        found = _THROTTLED.search(self.kept.read(f"{self.mount_of('cpu')}/{folder}/cpu.stat") or "")
        return int(found[1]) if found else None

    def effective_cpus(self, folder: str) -> Cpus:
        path = f"{self.mount_of('cpuset')}/{folder}/cpuset.cpus"
        return parse_cpus(read_if_present(path) or read_if_present(f"{path}.effective") or "")

    def _existing(self, folders: Iterator[str]) -> str | None:
        mounts = {self.mount_of(controller) for controller in ("cpu", "cpuset", "memory")}
        return next(
            (each for each in folders if any(os.access(f"{mount}/{each}", os.F_OK) for mount in mounts)), None
        )

    def _pod_folders(self, pod: AgentPod) -> Iterator[str]:
        yield from self._folders_named(pod.uid, pod.qos_class)
        yield from self._proven_static_folders(pod)

    def _proven_static_folders(self, pod: AgentPod) -> Iterator[str]:
        """A claim holds only for a folder with one of the pod's containers, whose ids cannot be forged."""
        for folder in self._folders_named(pod.claimed_hash, pod.qos_class):
            if any(self._existing(_container_folders(pod, name, [folder])) for name in pod.container_ids):
                yield folder

    def _folders_named(self, identifier: str, qos_class: str) -> Iterator[str]:
        if _SAFE_ID.fullmatch(identifier):
            for qos in (
                [_CLASS_FOLDERS[qos_class]] if qos_class in _CLASS_FOLDERS else _CLASS_FOLDERS.values()
            ):
                yield from self._spellings((*qos, f"pod{identifier}"))

    def _spellings(self, names: Sequence[str]) -> Iterator[str]:
        for root in self._roots:
            yield "/".join((*root, *names))
            yield _slices((*root, *names))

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


def _container_folders(pod: AgentPod, name: str, pod_folders: Iterable[str]) -> Iterator[str]:
    runtime, _, identifier = pod.container_ids.get(name, "").partition("://")
    if not _SAFE_ID.fullmatch(identifier):
        return
    scope = _SCOPE_PREFIXES.get(runtime, f"{runtime}-" if _SAFE_ID.fullmatch(runtime) else "") + identifier
    for folder in pod_folders:
        yield from (f"{folder}/{leaf}" for leaf in (identifier, f"{scope}.scope", scope))


def _slices(names: Sequence[str]) -> str:
    """systemd nests `a-b.slice` in `a.slice`, so a dash within a name becomes an underscore."""
    escaped = [name.replace("-", "_") for name in names]
    return "/".join("-".join(escaped[: depth + 1]) + ".slice" for depth in range(len(escaped)))
