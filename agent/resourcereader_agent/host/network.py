"""The network namespace that the agent runs in, which must be the host's."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from resourcereader_agent.host.open_file import read_if_present
from resourcereader_agent.model.traffic import EGRESS, INGRESS

_CAP_NET_ADMIN = 1 << 12
_UNREACHABLE = "lo"


class Way(NamedTuple):
    """One direction of a device. As text, it is the folder of a journal's record."""

    device: str
    direction: str
    namespace: str
    """An agent in another must not take the device for gone, or one of the same name for it."""

    @classmethod
    def parse(cls, text: str) -> "Way":
        device, direction, namespace = text.rsplit(" ", 2)
        return cls(device, direction, namespace)

    def __str__(self) -> str:
        return " ".join(self)


def ways_of(devices: Iterable[str]) -> list[Way]:
    namespace = own_namespace()
    return [Way(device, direction, namespace) for device in devices for direction in (EGRESS, INGRESS)]


def own_namespace() -> str:
    return str(Path("/proc/self/ns/net").readlink())


def default_devices() -> tuple[str, ...]:
    four, six = (read_if_present(f"/proc/net/{name}") or "" for name in ("route", "ipv6_route"))
    names = re.findall(r"^(\S+)\t0{8}\t(?:\S+\t){5}0{8}\t", four, re.MULTILINE)
    names += re.findall(r"^0{32} 00 .* (\S+)$", six, re.MULTILINE)
    return tuple(sorted(set(names) - {_UNREACHABLE}))


def why_not_permitted() -> str:
    found = re.search(r"CapEff:\s*(\w+)", read_if_present("/proc/self/status") or "")
    if found and int(found[1], 16) & _CAP_NET_ADMIN:
        return ""
    return "it needs the host's network and NET_ADMIN; set agent.networkAccess in the chart"
