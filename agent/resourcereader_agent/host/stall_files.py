"""What a v2 cgroup says of its stalls, and of what could explain them."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.open_file import OpenFile, read_if_present
from resourcereader_agent.model.stalling import STALLING_RESOURCES

NO_STALLS_ON_V1 = "cgroup v1 has no pressure files for a pod; it needs cgroup v2"
NO_STALLS = "the kernel keeps no pressure stall information; boot it with psi=1"

_TOTAL = re.compile(rb"some .* total=(\d{1,20})")
_THROTTLED = re.compile(r"^throttled_usec (\d{1,20})", re.MULTILINE)
_LIMIT_HITS = re.compile(r"^(?:high|max) (\d{1,20})", re.MULTILINE)
_TRANSFERS = re.compile(r"\b[rw](bytes|ios)=(\d{1,20})")
_DISK_LINE = re.compile(r"^(\d+:\d+) (.*)", re.MULTILINE)
# Small requests fill a disk's queue long before their bytes add up.
_BYTES_A_REQUEST = 16 << 10


class OwnLimits(NamedTuple):
    """Counters of a pod and its containers."""

    throttled_micros: int
    memory_hits: int
    has_disk_limit: bool


class StallFiles:
    """Of one pod. Its methods raise `OSError` or `ValueError`."""

    def __init__(self, cgroups: Cgroups, folder: str) -> None:
        self._cgroups, self._folder = cgroups, folder
        self._mount = cgroups.mount_of("cpu")
        self._pressures = [OpenFile(f"{self._mount}/{folder}/{name}.pressure") for name in STALLING_RESOURCES]

    def stalled_micros(self) -> list[int]:
        """For each of `STALLING_RESOURCES`, the time in which some task waited for it."""
        totals = [_TOTAL.match(each.read()) for each in self._pressures]
        return [int(total[1] if total else "") for total in totals]

    def own_limits(self) -> OwnLimits:
        folders = [self._folder, *self._cgroups.below("cpu", self._folder)]
        return OwnLimits(
            sum(int(found) for each in folders for found in _THROTTLED.findall(self._text("cpu.stat", each))),
            sum(
                int(found)
                for each in folders
                for found in _LIMIT_HITS.findall(self._text("memory.events", each))
            ),
            any(re.search(r"=\d", self._text("io.max", each)) for each in folders),
        )

    def disk_work(self) -> Mapping[str, int]:
        """By disk, in bytes, with an allowance for each request."""
        return {
            disk: sum(
                int(count) * (1 if unit == "bytes" else _BYTES_A_REQUEST)
                for unit, count in _TRANSFERS.findall(counters)
            )
            for disk, counters in _DISK_LINE.findall(self._text("io.stat", self._folder))
        }

    def memory_with_cache(self) -> int:
        return int(self._text("memory.current", self._folder) or 0)

    def close(self) -> None:
        for each in self._pressures:
            each.close()

    def _text(self, name: str, folder: str) -> str:
        return read_if_present(f"{self._mount}/{folder}/{name}") or ""


def why_no_stalls(cgroups: Cgroups, folder: str) -> str:
    if not cgroups.is_v2:
        return NO_STALLS_ON_V1
    files = StallFiles(cgroups, folder)
    try:
        files.stalled_micros()
    except (OSError, ValueError):
        return NO_STALLS
    finally:
        files.close()
    return ""
