"""A line on the terminal while a command waits."""

import asyncio
import sys
from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from resourcereader.model.text import printable

_QUIET_SECONDS = 0.5
_REFRESH_SECONDS = 0.1


async def show_progress(describe: Callable[[], str]) -> None:
    """Runs until cancelled, and leaves nothing behind. Silent in a pipe, and until there is news."""
    if not sys.stderr.isatty():
        return
    await asyncio.sleep(_QUIET_SECONDS)
    while not describe():  # noqa: ASYNC110
        await asyncio.sleep(_REFRESH_SECONDS)
    with Console(stderr=True).status("") as status:
        while True:
            status.update(Text(printable(describe())))
            await asyncio.sleep(_REFRESH_SECONDS)
