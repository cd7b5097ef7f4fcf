"""Gives the memory of closed connections back to the kernel."""

import asyncio
import ctypes
import gc
import time

TRIM_SECONDS = 30
# Collecting stops the loop, for longer the more is cached, so a large process does it less often.
MOST_TIME_SHARE = 0.0002
# A thousand streams that each wait a moment would set off a full collection every few seconds.
_YOUNG_COLLECTIONS_TO_A_FULL_ONE = 1000


async def keep_trimmed() -> None:
    """A closed TLS connection leaves its large buffers in cycles, and then holes that glibc keeps.

    Python counts objects and not bytes, so by itself it may leave the cycles for a quarter of an hour.
    """
    # Other C libraries have no such call.
    trim = getattr(ctypes.CDLL(None), "malloc_trim", lambda _: 0)
    # What the imports made is no garbage, and is most of what a collection would walk.
    gc.freeze()
    gc.set_threshold(*gc.get_threshold()[:2], _YOUNG_COLLECTIONS_TO_A_FULL_ONE)
    took = 0.0
    while True:
        await asyncio.sleep(max(TRIM_SECONDS, took / MOST_TIME_SHARE))
        started = time.thread_time()
        gc.collect()
        trim(ctypes.c_size_t(0))
        took = time.thread_time() - started
