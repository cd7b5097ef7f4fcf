"""Sets of CPUs in the kernel's notation, such as `0-3,8`."""

from collections.abc import Set
from itertools import groupby
from typing import Annotated

from resourcereader.documents.typed.records import converted

MAX_CPUS = 8192

Cpus = frozenset[int]


def parse_cpus(text: str) -> Cpus:
    """Raises `ValueError`."""
    cpus: set[int] = set()
    for part in set(text.strip().split(",")) - {""}:
        first, _, last = part.partition("-")
        low, high = int(first), int(last or first)
        if not 0 <= low <= high < MAX_CPUS:
            raise ValueError(f"{part[:40]!r} is not a range of CPUs")
        cpus.update(range(low, high + 1))
    return frozenset(cpus)


def format_cpus(cpus: Set[int]) -> str:
    runs = ([cpu for _, cpu in run] for _, run in groupby(enumerate(sorted(cpus)), lambda at: at[1] - at[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


WrittenCpus = Annotated[Cpus, converted(str, parse_cpus)]
"""As a field of a record."""
