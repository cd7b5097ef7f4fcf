"""What each file held before the agent wrote it.

The file is JSON lines: a header, then batches of records, a later one replacing an earlier. A batch
is appended before the writes that it announces, so a last line that was cut short announces nothing. When the
file has grown, a fresh one is renamed over it.

Disks and the network have a second file of the same format, since the first release refuses a journal that
names them, and would then limit nobody after a rollback.
"""

import fcntl
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from resourcereader.concurrency.tasks import start_thread
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.model.text import os_reason
from resourcereader_agent.executor.table import FILES, IO_FILES, Target
from resourcereader_agent.host.open_file import read_if_present

VERSION = 1
FILE_NAME, IO_FILE_NAME = "journal.jsonl", "journal-io.jsonl"
MAX_MIB = 64
_SLACK_BYTES = 256 << 10


class Entry(msgspec.Struct, frozen=True):
    strategy: str
    owner: str
    original: str
    written: tuple[str, ...]
    """The values that the agent may have left. Any other was put there by somebody else."""


class _Header(msgspec.Struct):
    version: int
    boot: str = ""


class _Record(msgspec.Struct):
    file: str
    folder: str
    entry: Entry | None


class Journal:
    """With no folder it is kept in memory alone."""

    def __init__(self, folder: Path | None, host_root: Path) -> None:
        self.durable = True
        """Cleared for a dry run of a journal that has been loaded."""
        self._path = folder / FILE_NAME if folder else None
        self._boot = read_if_present(str(host_root / "proc/sys/kernel/random/boot_id")) or ""
        self._entries: dict[Target, Entry] = {}
        self._lock: int | None = None
        self._has_failed = False
        self._append_room: dict[Path, int] = {}
        """Bytes that may be appended to a file before it is written afresh."""

    @property
    def entries(self) -> Mapping[Target, Entry]:
        return self._entries

    def open(self, *, create: bool) -> bool:
        """Locks the journal and loads it, once. True if this call did so."""
        if self._path is None or self._lock is not None:
            return False
        try:
            if not (create or any(each.exists() for each in _files(self._path))):
                return False
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._lock = os.open(self._path.parent, os.O_RDONLY | os.O_CLOEXEC)
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            self._entries = _load_all(self._path, self._boot)
        except (OSError, UnavailableError) as error:
            self.close()
            raise (_unusable(self._path, error) if isinstance(error, OSError) else error) from None
        return True

    def why_unusable(self) -> str:
        """Takes no lock, so it can be asked beside a running agent."""
        if self._path is None:
            return ""
        folder = self._path.parent.absolute()
        nearest = next(each for each in (folder, *folder.parents) if os.access(each, os.F_OK))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            return f"cannot write in {nearest}"
        try:
            _load_all(self._path, self._boot)
        except UnavailableError as error:
            return str(error)
        return ""

    def close(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None

    def record(self, changes: Mapping[Target, Entry | None], *, or_forget: bool = False) -> None:
        """If it raises, the changes are in memory alone, or with `or_forget` not even there."""
        changes = {target: entry for target, entry in changes.items() if self._entries.get(target) != entry}
        if not changes:
            return
        before = {target: self._entries.get(target) for target in changes}
        _update(self._entries, changes)
        try:
            for path in _files(self._path) if self._path is not None and self.durable else ():
                if own := _kept_in(path, changes):
                    self._store(path, _line(own))
        except OSError as error:
            self._append_room, self._has_failed = {}, True
            if or_forget:
                _update(self._entries, before)
            raise _unusable(self._path, error) from None

    def mend(self) -> None:
        """After a record has failed, writes the file afresh. Raises for as long as that fails too."""
        if self._has_failed and self._path is not None:
            try:
                for path in _files(self._path):
                    if path == self._path or path.exists() or _kept_in(path, self._entries):
                        self._store(path, b"\n")
                self._has_failed = False
            except OSError as error:
                raise _unusable(self._path, error) from None

    def _store(self, path: Path, line: bytes) -> None:
        # No fsync here: the page cache outlives the process, and the values do not outlive the kernel.
        entries = _kept_in(path, self._entries)
        if entries and len(line) <= self._append_room.get(path, 0) and path.exists():
            with path.open("ab") as stream:
                stream.write(line)
            self._append_room[path] -= len(line)
            return
        content = msgspec.json.encode(_Header(VERSION, self._boot)) + b"\n" + _line(entries)
        fresh = path.with_suffix(".new")
        try:
            fresh.write_bytes(content)
            fresh.replace(path)
        finally:
            with suppress(OSError):
                fresh.unlink()
        self._append_room[path] = len(content) + _SLACK_BYTES
        # On a busy disk this takes seconds, in which the agent must go on measuring.
        start_thread(lambda: _flush(path))


def _files(first: Path) -> tuple[Path, Path]:
    return first, first.with_name(IO_FILE_NAME)


def _kept_in(path: Path, entries: Mapping[Target, Entry | None]) -> dict[Target, Entry | None]:
    is_io = path.name == IO_FILE_NAME
    return {target: entry for target, entry in entries.items() if (target.file in IO_FILES) == is_io}


def _load_all(first: Path, boot: str) -> dict[Target, Entry]:
    entries: dict[Target, Entry] = {}
    for path in _files(first):
        try:
            entries |= _load(path, boot)
        except (OSError, InputError) as error:
            raise _unusable(path, error) from None
    return entries


def _flush(path: Path) -> None:
    with suppress(OSError), path.open("rb") as stream:
        os.fsync(stream.fileno())


def _line(changes: Mapping[Target, Entry | None]) -> bytes:
    return msgspec.json.encode([_Record(*target, entry) for target, entry in changes.items()]) + b"\n"


def _update(entries: dict[Target, Entry], changes: Mapping[Target, Entry | None]) -> None:
    for target, entry in changes.items():
        if entry is None:
            entries.pop(target, None)
        else:
            entries[target] = entry


def _load(path: Path, boot: str) -> dict[Target, Entry]:
    entries: dict[Target, Entry] = {}
    if not path.exists():
        return entries
    if path.stat().st_size > MAX_MIB << 20:
        raise InputError(f"is larger than the limit of {MAX_MIB} MiB")
    first, *batches = path.read_bytes().split(b"\n")
    number = 1
    try:
        header = msgspec.json.decode(first, type=_Header)
        if header.version != VERSION:
            raise InputError(f"has format version {header.version}; use the release that wrote it")
        if boot and header.boot not in ("", boot):
            return entries
        # The first batch came with the header, in one step, so only a later one can have been cut short.
        for line in batches[:-1] or batches or [b""]:
            number += 1
            records = msgspec.json.decode(line, type=list[_Record])
            if unknown := {record.file for record in records} - FILES.keys():
                raise InputError(f"line {number}: names the unknown file {min(unknown)!r}")
            _update(entries, {Target(record.file, record.folder): record.entry for record in records})
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        # A power cut can leave a file with no header. The values that it held ended with that boot.
        if number == 1 and path.stat().st_mtime < time.time() - time.clock_gettime(time.CLOCK_BOOTTIME):
            return entries
        raise InputError(f"line {number}: is damaged ({error}); move it away to start afresh") from None
    return entries


def _unusable(path: Path | None, error: Exception) -> UnavailableError:
    if isinstance(error, BlockingIOError):
        return UnavailableError(f"{path}: is in use by a running agent")
    return UnavailableError(f"{path}: {os_reason(error) if isinstance(error, OSError) else error}")
