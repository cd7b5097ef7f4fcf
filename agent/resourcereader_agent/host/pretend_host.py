"""A directory that looks like a node's /proc and cgroup v2 tree, under whatever load it is told."""

import asyncio
from pathlib import Path

from resourcereader_agent.host.open_file import read_if_present

_STEP_SECONDS = 0.05
_TICKS_PER_SECOND = 100


class PretendHost:
    """Moves the counters in its files as `loads` says. For the demo and for tests."""

    def __init__(self, root: Path, *, cores: int, memory_bytes: int) -> None:
        self.root = root
        self.loads: dict[str, tuple[int, int]] = {}
        """Millicores and bytes, by cgroup folder. The empty name is for the system."""
        self._cores = cores
        self._memory_bytes = memory_bytes
        self._seconds = 0.0
        self._used_seconds: dict[str, float] = {}
        self._write("sys/fs/cgroup/cgroup.controllers", "cpu memory\n")
        self.advance(1)

    async def run(self) -> None:
        while True:
            await asyncio.sleep(_STEP_SECONDS)
            self.advance(_STEP_SECONDS)

    def advance(self, seconds: float) -> None:
        self._seconds += seconds
        for folder, (millicores, memory) in self.loads.items():
            used = self._used_seconds[folder] = (
                self._used_seconds.get(folder, 0) + seconds * millicores / 1000
            )
            self._write(f"sys/fs/cgroup/{folder}/cpu.stat", f"usage_usec {round(used * 1e6)}\n")
            self._write(f"sys/fs/cgroup/{folder}/memory.stat", f"anon {memory}\n")
        busy = round(sum(self._used_seconds.values()) * _TICKS_PER_SECOND)
        idle = round(self._seconds * self._cores * _TICKS_PER_SECOND) - busy
        self._write(
            "proc/stat",
            f"cpu  {busy} 0 0 {idle} 0 0 0 0\n" + "".join(f"cpu{n} 0\n" for n in range(self._cores)),
        )
        available = self._memory_bytes - sum(memory for _, memory in self.loads.values())
        self._write(
            "proc/meminfo", f"MemTotal: {self._memory_bytes >> 10} kB\nMemAvailable: {available >> 10} kB\n"
        )

    def _write(self, name: str, content: str) -> None:
        path = self.root / name
        if read_if_present(str(path)) == content.strip():
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text(content)
        path.with_suffix(".new").replace(path)
