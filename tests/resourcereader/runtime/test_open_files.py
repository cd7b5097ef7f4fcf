import subprocess
import sys

DAEMON = """
import os, resource, signal
from resourcereader.runtime.manager import ProcessOptions, run_process

async def start(manager):
    print(len([os.open(os.devnull, os.O_RDONLY) for _ in range(300)]))
    signal.raise_signal(signal.SIGTERM)

resource.setrlimit(resource.RLIMIT_NOFILE, (64, 512))
run_process(ProcessOptions(), start)
"""


def test_a_daemon_may_open_more_files_than_its_runtime_starts_it_with():
    done = subprocess.run([sys.executable, "-c", DAEMON], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stdout) == (0, "300\n"), done.stderr
