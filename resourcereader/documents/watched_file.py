"""A file that is read again whenever it changes."""

import asyncio
import logging
import stat
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Generic, TypeVar

from resourcereader.concurrency.tasks import in_thread
from resourcereader.documents.files import STDIN
from resourcereader.model.errors import InputError

T = TypeVar("T")
log = logging.getLogger(__name__)

# Polling follows any chain of symlinks, a ConfigMap's included, and works on every file system.
POLL_SECONDS = 0.2


def file_signature(path: str) -> tuple[int, ...] | None:
    """Changes when the content does. None for what is missing or, like a pipe, can be read only once."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    if not stat.S_ISREG(status.st_mode):
        return None
    return (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)


class WatchedFile(Generic[T]):
    """Polls the file, and counts the versions that were refused."""

    def __init__(self, path: str, parse: Callable[[str], T]) -> None:
        self.path = path
        self.refusals = 0
        self.refusal = ""
        """Why what is on disk is not what was last applied."""
        self._parse = parse
        self._loaded: tuple[int, ...] | None = None

    @property
    def in_force(self) -> bool:
        return not self.refusal

    async def load(self) -> T:
        self._loaded = None if self.path == STDIN else file_signature(self.path)
        return await in_thread(lambda: self._parse(self.path))

    async def follow(self, apply: Callable[[T], Awaitable[None] | None]) -> None:
        """Call after `load`. A version that `parse` or `apply` refuses leaves the last one in force."""
        if self._loaded is None:
            return
        seen: tuple[int, ...] | None = self._loaded
        while True:
            await asyncio.sleep(POLL_SECONDS)
            previous, seen = seen, file_signature(self.path)
            # Waiting for two equal looks lets an editor finish writing.
            if seen == previous and seen != self._loaded:
                await self._reload(apply)

    async def _reload(self, apply: Callable[[T], Awaitable[None] | None]) -> None:
        try:
            if applying := apply(await self.load()):
                await applying
        except InputError as error:
            self.refusals += 1
            self.refusal = str(error)
            log.error("%s. The last good version stays in force.", error)
        else:
            self.refusal = ""
            log.info("reloaded %s", self.path)
