"""Gives freed memory back to the kernel."""

import asyncio
import ctypes

TRIM_SECONDS = 30


async def keep_trimmed() -> None:
    """Each TLS connection has large buffers, and glibc keeps the holes that they leave in its heap."""
    # Other C libraries have no such call.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", None)
    while trim is not None:
        await asyncio.sleep(TRIM_SECONDS)
        trim(ctypes.c_size_t(0))
