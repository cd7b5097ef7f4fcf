"""One set of changes, from reading the files to the journal's last word on them."""

import errno
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from resourcereader.model.errors import UnavailableError
from resourcereader.model.text import os_reason
from resourcereader_agent.executor.formats import Presence
from resourcereader_agent.executor.journal import Entry, Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.leveling import Move, burst_within, leveled
from resourcereader_agent.executor.table import BURST, CPUSET, QDISC, QUOTA, Target, same
from resourcereader_agent.executor.updates import Update

log = logging.getLogger(__name__)

_VANISHED = (errno.ENOENT, errno.ENODEV)


@dataclass(slots=True, kw_only=True)
class _Change:
    strategy: str
    owner: str
    reason: str
    original: str
    old: str
    new: str
    restoring: bool = False


@dataclass
class Outcome:
    missing: set[Target] = field(default_factory=set)
    failed: dict[Target, str] = field(default_factory=dict)
    """With the cause."""
    writes: Counter[str] = field(default_factory=Counter)
    """By strategy."""
    written: set[Target] = field(default_factory=set)
    recorded: set[Target] = field(default_factory=set)
    """Those that the journal still has."""


class Batch:
    """A file that fails holds up no other."""

    def __init__(self, files: KernelFiles, journal: Journal) -> None:
        self.outcome = Outcome()
        self._files = files
        self._journal = journal
        self._changes: dict[Target, _Change] = {}
        self._settled: dict[Target, Entry | None] = {}

    def add(self, strategy: str, update: Update) -> None:
        target = Target(update.file, update.folder)
        with self._attempting(target):
            if (current := self._files.read(target)) is None:
                self.outcome.missing.add(target)
                return
            self._changes[target] = _Change(
                strategy=strategy,
                owner=str(update.owner),
                reason=update.reason,
                original=original_of(self._journal, target, current),
                old=current,
                new=self._files.render(target, update.value),
            )

    def restore(self, target: Target, reason: str) -> None:
        """A file that somebody else has written since is left as it is."""
        if (entry := self._journal.entries.get(target)) is None:
            return
        self._restore(target, entry, reason)
        if target.file == CPUSET:
            # A cgroup that was made since began with a copy of our value.
            for folder in self._files.cgroups.below("cpuset", target.folder):
                if (child := Target(CPUSET, folder)) not in self._journal.entries:
                    self._restore(child, entry, reason)

    def carry_out(self) -> Outcome:
        self._keep_bursts_within_quotas()
        moves = self._announced_moves()
        for step in leveled(moves):
            if step.target not in self.outcome.failed and step.target not in self.outcome.missing:
                self._write(step)
        for target, change in self._changes.items():
            self._settle(target, change)
        # What was announced already covers every value that was reached.
        with suppress(UnavailableError):
            self._journal.record(self._settled)
        self.outcome.recorded = {target for target, entry in self._settled.items() if entry}
        return self.outcome

    def _restore(self, target: Target, entry: Entry, reason: str) -> None:
        with self._attempting(target):
            if (current := self._files.read(target)) is None:
                self._settled[target] = None
            elif target not in self._changes:
                original = original_of(self._journal, target, current)
                self._changes[target] = _Change(
                    strategy=entry.strategy,
                    owner=entry.owner,
                    reason=reason,
                    original=original,
                    old=current,
                    new=original,
                    restoring=True,
                )

    def _keep_bursts_within_quotas(self) -> None:
        for folder in {target.folder for target in self._changes if target.file in (QUOTA, BURST)}:
            burst, quota = Target(BURST, folder), self._changes.get(Target(QUOTA, folder))
            with self._attempting(burst):
                limit = quota.new if quota else self._files.read(Target(QUOTA, folder))
                if burst in self._changes:
                    self._changes[burst].new = burst_within(self._changes[burst].new, limit)
                elif (
                    quota and (current := self._files.read(burst)) and burst_within(current, limit) != current
                ):
                    entry = self._journal.entries.get(burst)
                    self._changes[burst] = _Change(
                        strategy=entry.strategy if entry else quota.strategy,
                        owner=quota.owner,
                        reason="to make way for a lower quota",
                        original=original_of(self._journal, burst, current),
                        old=current,
                        new=burst_within(current, limit),
                    )

    def _announced_moves(self) -> list[Move]:
        moves, entries = [], {}
        for target, change in self._changes.items():
            with self._attempting(target):
                if not same(target.file, change.old, change.new):
                    move = Move(target, change.old, change.new)
                    entries[target] = _entry(change, move.old, move.loosened, move.new)
                    moves.append(move)
        try:
            self._journal.record(entries, or_forget=True)
        except UnavailableError as error:
            # A full disk must not end the owners' protection, where the original is on record already.
            unrecorded = [move.target for move in moves if move.target not in self._journal.entries]
            self.outcome.failed |= dict.fromkeys(unrecorded, f"its value cannot be kept: {error}")
        return moves

    def _write(self, step: Move) -> None:
        change = self._changes[step.target]
        with self._attempting(step.target):
            self._files.write(step.target, step.new)
            self.outcome.writes[change.strategy] += 1
            self.outcome.written.add(step.target)
            log.info(
                "%s%s: %s: %s %s -> %s: %s",
                "dry run: " if self._files.dry_run else "",
                change.strategy,
                change.owner,
                step.target.file,
                step.old or '""',
                step.new or '""',
                change.reason,
            )
            # Read back, since the kernel rounds, and a rounded value must still be known for ours.
            read = self._files.read(step.target)
            change.old = step.new if read is None or not step.new else read

    def _settle(self, target: Target, change: _Change) -> None:
        with self._attempting(target):
            untouched = same(target.file, change.old, change.original)
            # A cpuset stays on record even so, to tell it from those that are copies of ours.
            needless = untouched and (change.restoring or target.file != CPUSET)
            gone = target in self.outcome.missing
            self._settled[target] = None if needless or gone else _entry(change, change.old)

    @contextmanager
    def _attempting(self, target: Target) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if error.errno in _VANISHED:
                self.outcome.missing.add(target)
            else:
                self.outcome.failed.setdefault(target, os_reason(error))
        except ValueError as error:
            self.outcome.failed.setdefault(target, str(error))


def original_of(journal: Journal, target: Target, current: str) -> str:
    """What the file would hold without the agent: the last value that somebody else gave it."""
    if target.file == QDISC:
        # Only an agent makes one with our handle, so it is ours even if the journal was lost.
        return Presence.ABSENT
    entry, folder = journal.entries.get(target), target.folder
    while entry is None and target.file == CPUSET and "/" in folder:
        folder = folder.rpartition("/")[0]
        entry = journal.entries.get(Target(CPUSET, folder))
    ours = entry is not None and any(same(target.file, current, written) for written in entry.written)
    return entry.original if entry and ours else current


def _entry(change: _Change, *written: str) -> Entry:
    return Entry(change.strategy, change.owner, change.original, tuple(dict.fromkeys(written)))
