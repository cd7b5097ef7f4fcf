"""Our long-running commands as real processes."""

import sys
from collections.abc import Mapping
from pathlib import Path

import requests

from lab.processes import Process, free_port, wait_for

COMMAND = (sys.executable, "-m", "resourcereader")


class Daemon(Process):
    listening_line = "serving HTTP"
    program: tuple[str, ...] = COMMAND

    def __init__(
        self, folder: Path, command: str, *flags: object, env: Mapping[str, str] | None = None
    ) -> None:
        http_port = free_port()
        self.http_address = f"127.0.0.1:{http_port}"
        arguments = [*self.program, command, "--http-listen", self.http_address, *map(str, flags)]
        super().__init__(arguments, folder / f"{command}-{http_port}.log", env=env)

    def get(self, path: str) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self.http_address}{path}", timeout=30)

    def wait_until_listening(self) -> None:
        def listening() -> bool:
            self.require_alive()
            return self.listening_line in self.output

        wait_for(listening)

    def wait_until_ready(self, seconds: float = 30) -> None:
        self.wait_until_listening()
        wait_for(lambda: self.get("/readyz").ok, seconds=seconds)

    def metric(self, sample: str) -> float | None:
        """`sample` is a name without the prefix, with its labels as they are exported."""
        prefix = f"resourcereader_{sample} "
        lines = self.get("/metrics").text.splitlines()
        return next((float(line.removeprefix(prefix)) for line in lines if line.startswith(prefix)), None)


class Server(Daemon):
    listening_line = "serving gRPC"

    def __init__(self, folder: Path, *flags: object, port: int | None = None) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        super().__init__(folder, "serve", "--listen", self.address, *flags)


class Console(Process):
    def __init__(self, folder: Path, *flags: object, port: int | None = None) -> None:
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        arguments = [*COMMAND, "console", "--listen", f"127.0.0.1:{self.port}", *map(str, flags)]
        super().__init__(arguments, folder / f"console-{self.port}-{free_port()}.log")

    def send(self, path: str, form: Mapping[str, str] | None = None, **headers: str) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            return session.request(
                "POST" if form else "GET", self.url + path, data=form, headers=headers, timeout=60
            )

    def wait_until_listening(self) -> None:
        def listening() -> bool:
            self.require_alive()
            return "The console is at" in self.output

        wait_for(listening, seconds=120)

    def wait_until_ready(self) -> None:
        self.wait_until_listening()
        wait_for(lambda: "<h1>Overview" in self.send("/").text, seconds=120)
