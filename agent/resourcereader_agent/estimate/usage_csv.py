"""Reads usage from a CSV, as a program or a spreadsheet saves it."""

import csv
import gzip
import io
import json
import os
import re
import sys
import zlib
from array import array
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import lru_cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from resourcereader.documents.files import STDIN, file_name, naming_file
from resourcereader.documents.typed.values import as_name
from resourcereader.model.errors import InputError
from resourcereader.model.quantity import MAX_INT64
from resourcereader.model.resources import CPU, MEMORY, parse_amount, scheduler_units
from resourcereader.model.text import os_reason, quoted
from resourcereader_agent.estimate.samples import MAX_SAMPLES, Progress, Series, Usage

COLUMNS = ("time", "node", "cpu_allocatable", "cpu_used", "memory_allocatable", "memory_used")
MAX_LINE = 1 << 16
_LINES_BEFORE_THE_HEADER = 20
_ROWS_A_STEP = 20_000


def read_usage(path: str, progress: Progress) -> Usage:
    with naming_file(path), ExitStack() as stack:
        try:
            raw: Any = sys.stdin.buffer if path == STDIN else stack.enter_context(Path(path).open("rb"))
            size = os.fstat(raw.fileno()).st_size if raw.seekable() else 0
            data: Any = gzip.GzipFile(fileobj=raw) if raw.peek(2)[:2] == b"\x1f\x8b" else raw
            text = io.TextIOWrapper(data, json.detect_encoding(data.peek(4)[:4]), "replace", newline="")
            nodes = _Table(_lines(text)).read(lambda: progress(raw.tell() / size if size else 0))
        except (gzip.BadGzipFile, EOFError, zlib.error):
            raise InputError("is a gzip file that is damaged or cut short") from None
        except OSError as error:
            raise InputError(f"cannot be read: {os_reason(error)}") from None
    return Usage(nodes, file_name(path))


def _lines(text: io.TextIOBase) -> Iterator[str]:
    for number, line in enumerate(iter(partial(text.readline, MAX_LINE), ""), start=1):
        if len(line) == MAX_LINE:
            raise InputError(f"line {number}: is longer than the limit of {MAX_LINE:,} characters")
        yield line


def _column_name(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", cell.strip('\ufeff \t\xa0"').lower())


class _Table:
    def __init__(self, lines: Iterator[str]) -> None:
        self._skipped, delimiter, header = _find_header(lines)
        self._rows = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        self._header = header
        self._pick = itemgetter(*map(header.index, COLUMNS))
        self._pool_at = header.index("pool") if "pool" in header else None
        # Where commas do not part the columns, they are decimal commas.
        amount = partial(_amount, has_decimal_commas=delimiter != ",")
        self._cpu, self._memory = (lru_cache(1 << 16)(partial(amount, name)) for name in (CPU, MEMORY))

    def read(self, step: Callable[[], None]) -> list[Series]:
        nodes: dict[str, tuple[Series, array[int]]] = {}
        pick, cpu, memory, rows = self._pick, self._cpu, self._memory, self._rows
        row: list[str] = []
        try:
            for count, row in enumerate(rows):
                if count % _ROWS_A_STEP == 0:
                    step()
                    if count >= MAX_SAMPLES:
                        raise InputError(f"the file has more than the limit of {MAX_SAMPLES:,} rows")
                if len(row) != len(self._header) or not row[0]:
                    self._check_width(row)
                    if not any(map(str.strip, row)):
                        continue
                time, node, cores, cores_used, size, size_used = pick(row)
                sample = (_seconds(time), cpu(cores), cpu(cores_used), memory(size), memory(size_used))
                series, lines = nodes.get(node) or self._new(nodes, node, row)
                series.numbers.extend(sample)
                lines.append(rows.line_num)
        except (InputError, csv.Error) as error:
            raise InputError(
                f"line {self._skipped + rows.line_num}: {self._column_of(row, error)}{error}"
            ) from None
        if not nodes:
            raise InputError("has a header and no rows")
        by_name = {series.name: (series, lines) for series, lines in nodes.values()}
        for series, lines in by_name.values():
            for first, second in series.sort():
                earlier, later = (self._skipped + lines[each] for each in (first, second))
                raise InputError(
                    f"line {later}: has other figures than line {earlier}, for the same node and time"
                )
        return [by_name[name][0] for name in sorted(by_name)]

    def _new(
        self, nodes: dict[str, tuple[Series, "array[int]"]], written: str, row: list[str]
    ) -> tuple[Series, "array[int]"]:
        name, pool = as_name(written.strip()), "" if self._pool_at is None else row[self._pool_at].strip()
        nodes[written] = nodes.setdefault(name, (Series(name, pool), array("I")))
        return nodes[written]

    def _check_width(self, row: list[str]) -> None:
        """Empty cells at the end are a spreadsheet's doing."""
        needed = max(map(self._header.index, COLUMNS)) + 1
        if any(map(str.strip, row)) and (len(row) < needed or any(map(str.strip, row[len(self._header) :]))):
            raise csv.Error(f"has {len(row)} cells, and the header has {len(self._header)}")
        row += [""] * (len(self._header) - len(row))

    def _column_of(self, row: list[str], error: Exception) -> str:
        """Found only now, which keeps the loop over the rows short."""
        readers: tuple[Callable[[str], object], ...] = (
            _seconds,
            lambda text: as_name(text.strip()),
            self._cpu,
            self._cpu,
            self._memory,
            self._memory,
        )
        if isinstance(error, InputError) and len(row) >= len(self._header):
            for column, reader, cell in zip(COLUMNS, readers, self._pick(row), strict=True):
                try:
                    reader(cell)
                except InputError:
                    return f"{column}: "
        return ""


def _find_header(lines: Iterator[str]) -> tuple[int, str, list[str]]:
    """Its line's number, the delimiter, and its names. A title may stand above it."""
    best: list[str] = []
    for number, line in zip(range(1, _LINES_BEFORE_THE_HEADER + 1), lines, strict=False):
        for delimiter in ",;\t|":
            names = list(map(_column_name, line.strip("\r\n").split(delimiter)))
            if set(COLUMNS) <= set(names):
                if twice := [name for name in COLUMNS if names.count(name) > 1]:
                    raise InputError(f"line {number}: has the column {twice[0]} twice")
                return number, delimiter, names
            best = max(best, [name for name in COLUMNS if name in names], key=len)
    raise InputError(
        f"has no header with the columns {', '.join(name for name in COLUMNS if name not in best)}"
    )


@lru_cache(1 << 16)
def _seconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text.strip().upper().replace(" UTC", "Z"))
        seconds = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    except (ValueError, OverflowError):
        seconds = -1
    if not 0 <= seconds < 1 << 37:
        raise InputError(f"{quoted(text)} is not a time like 2026-03-01T08:00:00Z")
    return seconds


def _amount(resource: str, text: str, *, has_decimal_commas: bool) -> int:
    written = text.strip()
    if re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}(m|[KkM]i?)", written):
        raise InputError(f"{quoted(text)} has a comma that may part thousands; remove it, or write a point")
    if has_decimal_commas and written.count(",") == 1:
        written = written.replace(",", ".")
    if (units := scheduler_units(resource, parse_amount(written).nanos)) >= MAX_INT64 >> 8:
        raise InputError(f"{quoted(text)} is more than any node has")
    return units
