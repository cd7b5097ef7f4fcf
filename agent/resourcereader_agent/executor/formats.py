"""What the text in each kind of kernel file means. Methods raise `ValueError` for senseless text."""

import math
import mmap
from collections.abc import Set

from resourcereader_agent.model.cpu_lists import format_cpus, parse_cpus

Value = int | str | Set[int] | None
"""None is no limit."""

MIN_SHARES, MAX_SHARES = 2, 262_144
PAGE_BYTES = mmap.PAGESIZE
# Cgroup v1 shows no limit as the largest multiple of the page size.
_NO_LIMIT_BYTES = 1 << 62


class Format:
    """A plain number."""

    def render(self, value: Value, *, v2: bool) -> str:
        return str(value)

    def meaning(self, text: str) -> object:
        """Equal for texts that the kernel takes as the same."""
        return int(text)

    def looser(self, old: str, new: str) -> str:
        """A value that no neighbour can conflict with, whether that has its old value or its new one."""
        return old


class Restriction(Format):
    """A number that is safest low."""

    def looser(self, old: str, new: str) -> str:
        return min(old, new, key=int)


class Shares(Format):
    """A CPU weight, given in v1's shares and converted for v2."""

    def render(self, value: Value, *, v2: bool) -> str:
        shares = min(max(int(str(value)), MIN_SHARES), MAX_SHARES)
        return str(1 + (shares - MIN_SHARES) * 9999 // (MAX_SHARES - MIN_SHARES) if v2 else shares)


class Limit(Format):
    """A number, or none. On v2 a CPU quota is followed by its period."""

    def render(self, value: Value, *, v2: bool) -> str:
        return ("max" if v2 else "-1") if value is None else str(value)

    def meaning(self, text: str) -> float:
        first = text.partition(" ")[0]
        return math.inf if first in ("max", "-1") else int(first)

    def looser(self, old: str, new: str) -> str:
        return max(old, new, key=self.meaning)


class Bytes(Limit):
    """A memory limit, which the kernel rounds down to whole pages."""

    def render(self, value: Value, *, v2: bool) -> str:
        return super().render(None if isinstance(value, int) and value >= _NO_LIMIT_BYTES else value, v2=v2)

    def meaning(self, text: str) -> float:
        size = super().meaning(text)
        return math.inf if size >= _NO_LIMIT_BYTES else size // PAGE_BYTES


class CpuList(Format):
    """On v2, an empty list means the parent's."""

    def render(self, value: Value, *, v2: bool) -> str:
        return format_cpus(value if isinstance(value, Set) else parse_cpus(str(value)))

    def meaning(self, text: str) -> object:
        return parse_cpus(text)

    def looser(self, old: str, new: str) -> str:
        return format_cpus(parse_cpus(old) | parse_cpus(new)) if old and new else ""


class Word(Format):
    """Text that is compared as it is."""

    def meaning(self, text: str) -> object:
        return text


class Presence(Word):
    """Of a directory, which must be there before anything in it is written."""

    PRESENT, ABSENT = "present", "absent"

    def looser(self, old: str, new: str) -> str:
        return self.PRESENT if self.PRESENT in (old, new) else old


class Schemata(Format):
    """Resctrl's lines, such as `L3:0=f;1=f;`. The kernel pads them with spaces and zeros."""

    def meaning(self, text: str) -> dict[tuple[str, int], str]:
        lines = (line.replace(" ", "").partition(":") for line in text.splitlines())
        return {
            (resource, int(domain.partition("=")[0])): domain.partition("=")[2].lstrip("0")
            for resource, _, domains in lines
            if resource in ("L3", "MB")
            for domain in filter(None, domains.split(";"))
        }
