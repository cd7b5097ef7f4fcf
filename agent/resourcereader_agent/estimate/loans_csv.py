"""Writes each sample's loans."""

import csv
from collections.abc import Mapping, Sequence
from functools import lru_cache
from itertools import repeat
from typing import TextIO

from resourcereader.model.resources import CPU, MEMORY
from resourcereader_agent.estimate.samples import Series
from resourcereader_agent.estimate.summary import moment

_moment = lru_cache(1 << 16)(moment)


class LoansCsv:
    def __init__(self, file: TextIO) -> None:
        self._writer = csv.writer(file, lineterminator="\n")
        self._writer.writerow(("time", "node", CPU, MEMORY))

    def add(self, node: Series, loans: Mapping[str, Sequence[int]]) -> None:
        # A spreadsheet would run such a name as a formula.
        name = f"'{node.name}" if node.name.startswith(tuple("=+-@")) else node.name
        cores = (f"{each // 1000}.{each % 1000:03}" for each in loans[CPU])
        self._writer.writerows(zip(map(_moment, node.times), repeat(name), cores, loans[MEMORY]))
