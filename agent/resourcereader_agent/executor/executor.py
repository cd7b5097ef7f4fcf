"""Gives each file one strategy, skips what is already so, and undoes what is no longer wanted."""

import logging
import math
import os
import random
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.errors import InputError
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.executor.batch import Batch, Outcome, original_of
from resourcereader_agent.executor.formats import Value
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.table import CPUSET, FILES, CgroupFile, NetworkPart, Target
from resourcereader_agent.executor.updates import Update
from resourcereader_agent.host.open_file import read_if_present

log = logging.getLogger(__name__)


_MISSING_SECONDS = 5
# Systemd goes through its units one by one, so a look at the others can come too early.
_WARY_SECONDS = 3


class _Look(NamedTuple):
    path: str
    text: str | None


@dataclass(slots=True)
class _Hold:
    value: Value = None
    check_at: float = -math.inf
    leaving: bool = False
    """No longer wanted, but not restored yet."""
    seen: _Look | None = None
    """The file as it was when it was last found right."""

    def is_disturbed(self, read: Callable[[str], str | None]) -> bool:
        try:
            return self.seen is None or read(self.seen.path) != self.seen.text
        except OSError:
            return True


class Executor:
    """The only writer of kernel files. Each write is in the journal before it is made."""

    def __init__(
        self,
        files: KernelFiles,
        journal: Journal,
        *,
        clock: Callable[[], float],
        recheck_seconds: float = QosOptions.resource_force_update_seconds,
        on_unsupported: Callable[[str, str], None] = lambda _what, _why: None,
        inner_cgroups: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self.files = files
        self.journal = journal
        self.writes: Counter[str] = Counter()
        self.failures: Counter[str] = Counter()
        """Both by strategy."""
        self._warn = LogOnce(log)
        self._clock = clock
        self._recheck_seconds = recheck_seconds
        self._on_unsupported = on_unsupported
        self._inner_cgroups = inner_cgroups
        self._wary_until = -math.inf
        self._holds: defaultdict[str, dict[tuple[str, str], _Hold]] = defaultdict(dict)

    def holders(self) -> list[str]:
        """Those of an earlier run too."""
        self._open(create=False)
        return [strategy for strategy, holds in self._holds.items() if holds]

    def holds(self, strategy: str, target: Target) -> bool:
        self._open(create=False)
        return target in self._holds[strategy]

    def holds_any(self, strategy: str, file: str) -> bool:
        self._open(create=False)
        return any(held == file for held, _ in self._holds[strategy])

    def original(self, target: Target) -> str | None:
        self._open(create=False)
        current = self.files.read(target)
        return None if current is None else original_of(self.journal, target, current)

    def disown(self, strategy: str, target: Target) -> None:
        """Leaves the file as it is, for good."""
        if self._holds[strategy].pop(target, None):
            self.journal.record({target: None})
        if inner := self._inner_cgroups.get(target.folder):
            self.disown(strategy, Target(target.file, inner))

    def apply(
        self,
        strategy: str,
        updates: Iterable[Update],
        *,
        direct: Collection[str] = (),
        seize: bool = False,
        restore_others: bool = False,
    ) -> None:
        """One leveled batch.

        A value that was lately seen in place is not read again, unless its folder is in `direct`, or
        somebody has just undone another write: systemd resets every cgroup at a reload. A file that another
        strategy holds is passed over, unless it is seized.
        """
        self._open(create=False)
        holds, now = self._holds[strategy], self._clock()
        wanted, due, is_wary = set(), [], now < self._wary_until
        for update in self._with_inner_copies(updates) if self._inner_cgroups else updates:
            wanted.add(key := update[1:3])
            hold = holds.get(key)
            if not hold or hold.value != update.value or now >= hold.check_at:
                is_due = True
            elif update.folder in direct:
                is_due = hold.is_disturbed(self.files.cgroups.kept.read)
            else:
                is_due = is_wary and hold.is_disturbed(read_if_present)
            if is_due:
                due.append(update)
        leaving = [Target(*key) for key in holds.keys() - wanted] if restore_others else []
        if due:
            self._open(create=True)
            due = [update for update in due if self._take(strategy, update[1:3], seize=seize)]
        if due or leaving:
            self._carry_out(strategy, due, leaving)

    def _with_inner_copies(self, updates: Iterable[Update]) -> Iterator[Update]:
        for update in updates:
            yield update
            # Whoever sets CPUs goes through all cgroups below, and knows which follow their parent.
            if (inner := self._inner_cgroups.get(update.folder)) and update.file != CPUSET:
                yield update._replace(folder=inner)

    def _open(self, *, create: bool) -> None:
        if self.journal.open(create=create):
            for target, entry in self.journal.entries.items():
                self._holds[entry.strategy][target] = _Hold()

    def _take(self, strategy: str, key: tuple[str, str], *, seize: bool) -> bool:
        for other, holds in self._holds.items():
            if other != strategy and key in holds:
                if not (seize or holds[key].leaving):
                    return False
                del holds[key]
        self._holds[strategy].setdefault(key, _Hold()).leaving = False
        return True

    def _carry_out(self, strategy: str, due: Sequence[Update], leaving: Sequence[Target]) -> None:
        batch, holds = Batch(self.files, self.journal), self._holds[strategy]
        # Taken first, so that a change just after the batch has read a file is not mistaken for our value.
        looks = [self._first_look(Target(each.file, each.folder)) for each in due]
        for update in due:
            batch.add(strategy, update)
        for target in leaving:
            batch.restore(target, "restoring, as it is no longer wanted")
        outcome = batch.carry_out()
        self.writes += outcome.writes
        self._report(strategy, outcome, {*leaving, *(Target(each.file, each.folder) for each in due)})
        for update, look in zip(due, looks, strict=True):
            target = Target(update.file, update.folder)
            hold = holds[target]
            if target in outcome.written and hold.value == update.value and hold.check_at > -math.inf:
                self._wary_until = self._clock() + _WARY_SECONDS
            hold.seen = None if target in outcome.written else look
            hold.value, hold.check_at = update.value, self._next_check(target, outcome)
        for target in leaving:
            del holds[target]
        # What is still on record, or was changed to make way for something else, is restored when it can be.
        for target in outcome.recorded | outcome.failed.keys():
            if target in self.journal.entries and not any(target in each for each in self._holds.values()):
                holds[target] = _Hold(leaving=True)

    def _first_look(self, target: Target) -> _Look | None:
        try:
            return _Look(path := self.files.path(target), read_if_present(path))
        except (InputError, OSError):
            # It is no file, or else the batch reports it.
            return None

    def _next_check(self, target: Target, outcome: Outcome) -> float:
        if target in outcome.failed:
            return -math.inf
        if target in outcome.missing:
            return self._clock() + _MISSING_SECONDS
        # Spread out, and early enough that the next round still falls within the limit.
        return self._clock() + self._recheck_seconds * random.uniform(0.5, 0.9)

    def _report(self, strategy: str, outcome: Outcome, tried: set[Target]) -> None:
        for target in tried - outcome.failed.keys():
            self._warn.over(target)
        for target, cause in outcome.failed.items():
            self.failures[strategy] += 1
            self._warn(
                f"{strategy}: cannot write {target.file} of {target.folder!r}: {cause}; trying again", target
            )
        for target in (each for each in outcome.missing if not isinstance(FILES[each.file], NetworkPart)):
            file, path = FILES[target.file], self.files.path(target)
            if not isinstance(file, CgroupFile):
                self._on_unsupported(" ".join(target).strip(), f"the kernel does not offer it at {path}")
            elif not file.vendor and os.path.isdir(os.path.dirname(path)):  # noqa: PTH112, PTH120 (never raise)
                self._on_unsupported(
                    target.file, f"the kernel has no {path.rpartition('/')[2]} in its cgroups"
                )
