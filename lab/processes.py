"""Child processes that write to a log file, and waiting for them."""

import os
import socket
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Self, TypeVar

T = TypeVar("T")


def free_port() -> int:
    """Left in TIME_WAIT, so that for a minute the kernel gives it to nobody who does not ask by number."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return int(probe.getsockname()[1])


def wait_for(check: Callable[[], T | None], *, seconds: float = 30, pause: float = 0.02) -> T:
    """The first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{check} did not hold within {seconds} s")
        time.sleep(pause)
    return result


class Process:
    def __init__(self, command: Sequence[str], log: Path, *, env: Mapping[str, str] | None = None) -> None:
        self._log = log
        log.touch()
        self.child = self.launch(command, log, env)

    @staticmethod
    def launch(command: Sequence[str], log: Path, env: Mapping[str, str] | None) -> subprocess.Popen[bytes]:
        with log.open("ab") as output:
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=env)

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def require_alive(self) -> None:
        if self.child.poll() is not None:
            raise RuntimeError(f"{self.child.args!r} exited:\n{self.output[-3000:]}")

    def memory_mib(self, field: str = "VmHWM") -> float:
        """Peak resident memory, or with `VmRSS` the present figure."""
        lines = Path(f"/proc/{self.child.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def kill(self) -> None:
        self.child.kill()
        self.child.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
