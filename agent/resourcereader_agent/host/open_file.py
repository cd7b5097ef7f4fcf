"""Reading the kernel's small files."""

import errno
import os
from pathlib import Path

_CHUNK_BYTES = 16 << 10
# The kernel hands out a long list about a page at a time, so only a read well under that is the last.
_SHORT_BYTES = 3 << 10


def read_if_present(path: str) -> str | None:
    """Stripped. None if there is no such file, or its cgroup has just been removed."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_CLOEXEC)
        try:
            return _content(descriptor).decode(errors="replace").strip()
        finally:
            os.close(descriptor)
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTDIR, errno.ENODEV):
            raise
        return None


def _content(descriptor: int) -> bytes:
    content = chunk = os.pread(descriptor, _CHUNK_BYTES, 0)
    while len(chunk) >= _SHORT_BYTES:
        content += (chunk := os.pread(descriptor, _CHUNK_BYTES, len(content)))
    return content


class OpenFile:
    """Keeps its descriptor, since opening a cgroup file costs more than reading it."""

    def __init__(self, path: Path | str) -> None:
        self.path = path
        self._descriptor: int | None = None
        self._replaceable = False

    def read(self) -> bytes:
        """Raises `OSError`, and opens the file afresh the next time."""
        try:
            if (
                self._descriptor is not None
                and self._replaceable
                and os.fstat(self._descriptor).st_nlink == 0
            ):
                self.close()
            if self._descriptor is None:
                self._descriptor = os.open(self.path, os.O_RDONLY | os.O_CLOEXEC)
                # Only where there is storage, as under a plain --host-root, can a file be renamed over.
                self._replaceable = os.fstatvfs(self._descriptor).f_blocks > 0
            return _content(self._descriptor)
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


class KeptFiles:
    """Files that are read in every round. Each stays open for as long as it is read between two sweeps."""

    def __init__(self) -> None:
        self._lately_read: dict[str, OpenFile] = {}
        self._resting: dict[str, OpenFile] = {}

    def read(self, path: str) -> str | None:
        """As `read_if_present`."""
        if (file := self._lately_read.get(path)) is None:
            file = self._resting.pop(path) if path in self._resting else OpenFile(path)
            self._lately_read[path] = file
        try:
            return file.read().decode(errors="replace").strip()
        except OSError:
            # Another cgroup may have taken the name of one that has gone.
            return read_if_present(path)

    def sweep(self) -> None:
        for file in self._resting.values():
            file.close()
        self._resting, self._lately_read = self._lately_read, {}

    def close(self) -> None:
        self._resting |= self._lately_read
        self._lately_read = {}
        self.sweep()
