"""The whole node's CPU and memory."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from resourcereader_agent.host.open_file import OpenFile
from resourcereader_agent.model.cpu_lists import parse_cpus

_TICK_NANOS = 10**9 // os.sysconf("SC_CLK_TCK")
_MEMORY = re.compile(rb"MemTotal: +(\d+) kB.*?MemAvailable: +(\d+) kB", re.DOTALL)
_HUGE_PAGES = re.compile(rb"Hugetlb: +(\d+) kB")
_ONE_CPU = re.compile(rb"\ncpu\d")


class CpuTime(NamedTuple):
    """Nanoseconds."""

    clock: int
    """The kernel's own count of time, so that node and pod rates have the same denominator."""
    used: int

    def millicores_since(self, earlier: "CpuTime") -> int | None:
        """None if no time has passed, or the counter started again."""
        if self.clock <= earlier.clock or self.used < earlier.used:
            return None
        return 1000 * (self.used - earlier.used) // (self.clock - earlier.clock)


class Procfs:
    """Methods raise `OSError` or `ValueError`."""

    def __init__(self, host_root: Path) -> None:
        self._stat = OpenFile(host_root / "proc/stat")
        self._meminfo = OpenFile(host_root / "proc/meminfo")
        self._online = host_root / "sys/devices/system/cpu/online"

    def cpu_time(self) -> CpuTime:
        content = self._stat.read()
        line, newline, _ = content.partition(b"\n")
        # After the eighth come guest times, which the first two already include.
        name, *ticks = line.split()[:9] or [b""]
        if name != b"cpu" or len(ticks) < 5 or not newline:
            raise ValueError(f"{self._stat.path} does not begin with a whole cpu line")
        total, idle = sum(map(int, ticks)), int(ticks[3]) + int(ticks[4])
        cpus = len(_ONE_CPU.findall(content)) or len(parse_cpus(self._online.read_text())) or 1
        return CpuTime(total * _TICK_NANOS // cpus, (total - idle) * _TICK_NANOS)

    def memory_bytes(self) -> int:
        """What the kernel could not hand out. Not the huge page pool, which allocatable leaves out too."""
        content = self._meminfo.read().replace(b"\t", b" ")
        if not (match := _MEMORY.search(content)):
            raise ValueError(f"{self._meminfo.path} lacks MemTotal or MemAvailable")
        huge = int(pool[1]) if (pool := _HUGE_PAGES.search(content)) else 0
        return max(0, int(match[1]) - int(match[2]) - huge) * 1024

    def close(self) -> None:
        self._stat.close()
        self._meminfo.close()
