"""A real Prometheus, filled with the past by promtool."""

import subprocess
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from lab.processes import Process, free_port, wait_for
from lab.programs import program

Past = Mapping[str, Iterable[tuple[int, float]]]
"""Times and values, by series such as `up{job="a"}`."""


@contextmanager
def running_prometheus(folder: Path, past: Past, *flags: str) -> Iterator[str]:
    """Gives its address."""
    lines = [f"{series} {value} {time}\n" for series in sorted(past) for time, value in past[series]]
    (folder / "past.txt").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yaml").write_text("{}")
    fill = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h")
    subprocess.run(
        [program("promtool"), *fill, folder / "past.txt", folder / "tsdb"], check=True, capture_output=True
    )
    address = f"127.0.0.1:{free_port()}"
    own = (
        f"--config.file={folder}/prometheus.yaml",
        f"--storage.tsdb.path={folder}/tsdb",
        f"--web.listen-address={address}",
    )
    command = [program("prometheus"), *own, "--storage.tsdb.retention.time=1y", *flags]
    with Process(command, folder / "prometheus.log") as process, requests.Session() as session:
        session.trust_env = False

        def is_ready() -> bool:
            process.require_alive()
            with suppress(requests.ConnectionError):
                return session.get(f"http://{address}/-/ready", timeout=10).ok
            return False

        wait_for(is_ready)
        yield f"http://{address}"
