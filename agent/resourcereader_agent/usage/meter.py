"""Turns one cgroup's counters into usage."""

from collections.abc import Callable

from resourcereader_agent.host.cgroups import Cgroup
from resourcereader_agent.host.procfs import CpuTime
from resourcereader_agent.usage.metric_cache import Usage


class Meter:
    """Finds its cgroup once that exists, and says how much may have gone unseen at its start or its end."""

    def __init__(self, find: Callable[[], Cgroup | None]) -> None:
        self.unaccounted_nanos = 0
        """After a reading with no rate: the most CPU time that the cgroup may have used since the last."""
        self.unaccounted_bytes = 0
        """Just after the cgroup has vanished: what the node may still count of its memory."""
        self.memory_bytes = 0
        self._find = find
        self._cgroup: Cgroup | None = None
        self._last: CpuTime | None = None
        self._millicores = 0

    @property
    def has_cgroup(self) -> bool:
        return self._cgroup is not None

    @property
    def folder(self) -> str | None:
        return self._cgroup.folder if self._cgroup else None

    @property
    def hot_cache_bytes(self) -> int:
        return self._cgroup.hot_cache_bytes if self._cgroup else 0

    def read(self, now: float, clock: int) -> Usage | None:
        """None while the cgroup is missing, and on its first reading."""
        last, last_bytes, self._last = self._last, self.memory_bytes, None
        self.unaccounted_nanos = self.unaccounted_bytes = self.memory_bytes = 0
        try:
            self._cgroup = self._cgroup or self._find()
            if self._cgroup is None:
                return None
            used, self.memory_bytes = self._cgroup.read()
        except (OSError, ValueError):
            # It has probably just exited, and ran as before until it did.
            self.unaccounted_nanos = self._millicores * (clock - last.clock) // 1000 if last else 0
            self.unaccounted_bytes = last_bytes
            self.close()
            return None
        self._last = CpuTime(clock, used)
        millicores = self._last.millicores_since(last) if last else None
        if millicores is None:
            self.unaccounted_nanos = used
            return None
        self._millicores = millicores
        return Usage(now, millicores, self.memory_bytes)

    def close(self) -> None:
        if self._cgroup is not None:
            self._cgroup.close()
            self._cgroup = None
