"""The order in which the kernel accepts a set of changes."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from resourcereader_agent.executor.formats import Limit
from resourcereader_agent.executor.table import FILES, Target, same

_RANKS = {name: rank for rank, name in enumerate(FILES)}


class Move(NamedTuple):
    target: Target
    old: str
    new: str

    @property
    def loosened(self) -> str:
        return FILES[self.target.file].format.looser(self.old, self.new)


def leveled(moves: Iterable[Move]) -> list[Move]:
    """Loosens from the top down, then settles from the bottom up. If both ends are valid, so is each step."""
    downward = sorted(moves, key=lambda move: (_depth(move), _RANKS[move.target.file]))
    upward = sorted(downward, key=lambda move: -_depth(move))
    steps = [Move(move.target, move.old, move.loosened) for move in downward]
    steps += [Move(move.target, move.loosened, move.new) for move in upward]
    return [step for step in steps if not same(step.target.file, step.old, step.new)]


def burst_within(burst: str, quota: str | None) -> str:
    """Mainline kernels refuse a burst above the quota, whichever of the two is written."""
    most = math.inf if quota is None else Limit().meaning(quota)
    return str(int(min(int(burst), most)))


def _depth(move: Move) -> int:
    return move.target.folder.count("/")
