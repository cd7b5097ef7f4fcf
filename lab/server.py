"""`resourcereader serve` as a real process."""

import sys
from pathlib import Path

import requests

from lab.processes import Process, free_port, wait_for

COMMAND = (sys.executable, "-m", "resourcereader")


class Server(Process):
    def __init__(self, folder: Path, *flags: object, port: int | None = None) -> None:
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.http_address = f"127.0.0.1:{free_port()}"
        listen = ["--listen", self.address, "--http-listen", self.http_address]
        log = folder / f"serve-{self.http_address.rpartition(':')[2]}.log"
        super().__init__([*COMMAND, "serve", *listen, *map(str, flags)], log)

    def get(self, path: str) -> requests.Response:
        with requests.Session() as session:
            session.trust_env = False
            return session.get(f"http://{self.http_address}{path}", timeout=30)

    def wait_until_listening(self) -> None:
        def listening() -> bool:
            self.require_alive()
            return "serving gRPC" in self.output

        wait_for(listening)

    def wait_until_ready(self, seconds: float = 30) -> None:
        self.wait_until_listening()
        wait_for(lambda: self.get("/readyz").ok, seconds=seconds)

    def metric(self, sample: str) -> float | None:
        """`sample` is a name without the prefix, with its labels as they are exported."""
        prefix = f"resourcereader_{sample} "
        lines = self.get("/metrics").text.splitlines()
        return next((float(line.removeprefix(prefix)) for line in lines if line.startswith(prefix)), None)
