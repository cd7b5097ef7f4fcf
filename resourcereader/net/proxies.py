"""The proxy variables, as Go reads them. Python's own reading differs on loopback, ALL_PROXY and NO_PROXY."""

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from urllib.parse import urlsplit

_PORTS = {"http": 80, "https": 443}


def proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    parts = urlsplit(url)
    host, port = parts.hostname or "", parts.port or _PORTS[parts.scheme]
    address = _address(host)
    if host == "localhost" or (address and address.is_loopback):
        return None
    if any(_covers(entry.strip().lower(), host, port) for entry in variable("no_proxy").split(",")):
        return None
    proxy = variable(f"{parts.scheme}_proxy")
    return proxy if "://" in proxy else (proxy and f"http://{proxy}") or None


def _covers(entry: str, host: str, port: int) -> bool:
    address = _address(host)
    with suppress(ValueError):
        network = ip_network(entry, strict=False)
        return address is not None and address in network
    name, colon, wanted_port = entry.rpartition(":")
    if colon and wanted_port not in ("", str(port)):
        return False
    name = (name if colon else entry).strip("[]")
    if address:
        return entry == "*" or _address(name) == address
    domain = name.removeprefix("*") if name.startswith("*.") else name
    return entry == "*" or host == domain or (bool(domain) and host.endswith("." + domain.removeprefix(".")))


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
