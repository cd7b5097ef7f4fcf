import subprocess
import sys

DAEMON = """
import asyncio, gc, signal
from pathlib import Path
from resourcereader.runtime import heap
from resourcereader.runtime.manager import ProcessOptions, run_process

def resident_kib():
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0])

async def start(manager):
    await asyncio.sleep(0)
    cycles = [[b"x" * (64 << 10)] for _ in range(640)]
    for each in cycles:
        each.append(each)
    gc.collect()
    cycles = cycles[9::10]
    before = resident_kib()
    await asyncio.sleep(0.1)
    await asyncio.sleep(0.1)
    print(before - resident_kib())
    signal.raise_signal(signal.SIGTERM)

heap.TRIM_SECONDS = 0.01
run_process(ProcessOptions(), start)
"""


def test_a_daemon_gives_back_dead_buffers_between_live_ones():
    done = subprocess.run([sys.executable, "-c", DAEMON], capture_output=True, check=True, timeout=60)
    assert int(done.stdout) > 30 << 10
