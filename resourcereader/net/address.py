"""Network addresses as people type them."""

import errno
import re
import socket
from dataclasses import dataclass, replace
from typing import Self

from resourcereader.model.errors import InputError, ResourceReaderError
from resourcereader.model.text import os_reason, quoted

_HOST_AND_PORT = re.compile(
    r"(?:\[(?P<v6>[0-9A-Fa-f:.]+)\]|(?P<name>[A-Za-z0-9_.-]{0,253})):(?P<port>[0-9]{1,5})"
)


@dataclass(frozen=True, slots=True)
class Address:
    """A host and a port."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        """`:6001` means every interface."""
        match = _HOST_AND_PORT.fullmatch(text)
        if match is None or int(match["port"]) > 65535:
            raise InputError(f"{quoted(text)} is not HOST:PORT, such as 127.0.0.1:6001 or [::1]:6001")
        return cls(match["v6"] or match["name"] or "0.0.0.0", int(match["port"]))

    def with_port(self, port: int) -> Self:
        return replace(self, port=port)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def check_can_listen(address: Address, *, flag: str) -> None:
    """gRPC does not say why it cannot bind, and is content to get one of a name's several addresses."""
    try:
        candidates = socket.getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        failures = [failure for family, *_, where in candidates if (failure := _try_bind(family, where))]
    except UnicodeError:
        candidates, failures = [], [OSError("that is not a host name")]
    except OSError as error:
        candidates, failures = [], [error]
    for failure in failures:
        if failure.errno == errno.EADDRINUSE:
            raise ResourceReaderError(
                f"{address} is already in use; stop what listens there, or change {flag}"
            )
    if len(failures) >= len(candidates):
        raise ResourceReaderError(f"cannot listen on {address}: {os_reason(failures[0])}; change {flag}")


def _try_bind(family: socket.AddressFamily, where: tuple[object, ...]) -> OSError | None:
    try:
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            probe.bind(where)
    except OSError as error:
        return error
    return None
