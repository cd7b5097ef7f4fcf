"""A small file that is read again and again."""

import os
from pathlib import Path

_CHUNK_BYTES = 16 << 10


class OpenFile:
    """Keeps its descriptor, since opening a cgroup file costs more than reading it."""

    def __init__(self, path: Path) -> None:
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
            content = chunk = os.pread(self._descriptor, _CHUNK_BYTES, 0)
            while len(chunk) == _CHUNK_BYTES:
                content += (chunk := os.pread(self._descriptor, _CHUNK_BYTES, len(content)))
            return content
        except OSError:
            self.close()
            raise

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None
