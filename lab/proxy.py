"""A TCP proxy on loopback that can fail the way networks do."""

import socket
import threading
import time
from contextlib import suppress
from typing import Self


class Proxy:
    def __init__(self, target_port: int, *, bytes_per_second: int | None = None) -> None:
        """The speed limit is for each connection and direction."""
        self.refusing = False
        """While set, new connections are closed at once."""
        self._target_port = target_port
        self._bytes_per_second = bytes_per_second
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._sockets: list[socket.socket] = []
        self._silenced: set[socket.socket] = set()

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        _hang_up(self._listener)
        self.cut()

    @property
    def in_use(self) -> bool:
        """Whether a connection is open that has not gone silent."""
        return any(each.fileno() >= 0 and each not in self._silenced for each in self._sockets)

    def cut(self) -> None:
        """Closes every open connection."""
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            _hang_up(each)

    def go_silent(self) -> None:
        """Leaves every open connection half-open: nothing passes any more, not even its end."""
        self._silenced.update(self._sockets)

    def _accept(self) -> None:
        while True:
            try:
                client, _ = self._listener.accept()
            except OSError:
                return
            try:
                if self.refusing:
                    raise ConnectionRefusedError
                server = socket.create_connection(("127.0.0.1", self._target_port))
            except OSError:
                client.close()
                continue
            self._sockets += [client, server]
            for pair in ((client, server), (server, client)):
                threading.Thread(target=self._pump, args=pair, daemon=True).start()

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(1 << 12 if self._bytes_per_second else 1 << 16):
                if self._bytes_per_second:
                    time.sleep(len(data) / self._bytes_per_second)
                if source not in self._silenced:
                    sink.sendall(data)
        if source not in self._silenced:
            _hang_up(sink)


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
