"""Sets up and removes the agent's own traffic control, over netlink.

What leaves a device goes through an HTB qdisc at its root. What arrives cannot be queued there, so it is
redirected to an `ifb` device of ours, which has the same qdisc. Filters put borrowers in a class by address.
"""

import errno
import os
import socket
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import ip_address
from typing import Any, TypeVar

import msgspec

from resourcereader_agent.host.network import Way, own_namespace
from resourcereader_agent.model.traffic import EGRESS, Shares

# The handle tells our qdisc from anybody else's.
_OURS = 0x7272_0000
_LINK, _OWNERS, _BORROWERS = _OURS | 1, _OURS | 2, _OURS | 3
_ROOT, _INGRESS_PARENT, _INGRESS = 0xFFFF_FFFF, 0xFFFF_FFF1, 0xFFFF_0000
# Nearly last, since no later filter sees a packet that is redirected.
_REDIRECT_PRIORITY = 0xFF72
_GONE = 0
_ALL_PROTOCOLS = 3
# By IP version: the protocol's number, and where the header has the source and the destination.
_HEADERS = {4: (0x0800, 12, 16), 6: (0x86DD, 8, 24)}
# One offloaded packet.
_QUANTUM_BYTES = 1 << 16
_QUEUE_PACKETS = 1000

Netlink = Any
T = TypeVar("T")


class Qdiscs:
    """Methods raise `OSError`, which is `ENODEV` if the device has gone."""

    def __init__(self) -> None:
        self._classes: dict[Way, tuple[int | None, str]] = {}
        """As last written, and to which device. After a restart they are unknown, and are written again."""

    def check_free(self, way: Way) -> None:
        _on(way, lambda netlink, index: _check_free(netlink, index, way))

    def is_present(self, way: Way) -> bool:
        if not (present := _on(way, lambda netlink, index: _shaped(netlink, index, way) is not None)):
            self._classes.pop(way, None)
        return present

    def set_presence(self, way: Way, *, present: bool) -> None:
        self._classes.pop(way, None)
        _on(way, lambda netlink, index: (_add if present else _remove)(netlink, index, way))

    def classes(self, way: Way) -> str:
        index, text = self._classes.get(way, (None, "")) if self.is_present(way) else (None, "")
        return text if index == _index_of(way.device) else ""

    def set_classes(self, way: Way, text: str) -> None:
        self._classes.pop(way, None)
        if text:
            shares = msgspec.json.decode(text, type=Shares)
            _on(way, lambda netlink, index: _share(netlink, index, way, shares))
            self._classes[way] = _index_of(way.device), text


def _on(way: Way, work: Callable[[Netlink, int], T]) -> T:
    if way.namespace != own_namespace():
        raise OSError("it was set up in another network namespace; run on the host's network")
    index = _index_of(way.device) or _GONE
    # An `ifb` outlives its device.
    if index == _GONE and (way.direction == EGRESS or _index_of(_ifb_name(way)) is None):
        raise OSError(errno.ENODEV, os.strerror(errno.ENODEV))
    # It takes 8 MiB, and most nodes never need it.
    from pyroute2 import IPRoute, NetlinkError

    def connected() -> T:
        try:
            with IPRoute(groups=0) as netlink:
                return work(netlink, index)
        except NetlinkError as error:
            # For a qdisc, ENOENT means that the kernel lacks its module, not that the device has gone.
            code = errno.EOPNOTSUPP if error.code == errno.ENOENT else error.code
            raise OSError(code, os.strerror(code)) from None

    # The library runs an event loop of its own, which it cannot do inside ours.
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(connected).result()


def _index_of(device: str) -> int | None:
    with suppress(OSError):
        return socket.if_nametoindex(device)
    return None


def _ifb_name(way: Way) -> str:
    """A name has at most 15 characters."""
    return f"rr-in{zlib.crc32(way.device.encode()):08x}"


def _qdisc(netlink: Netlink, index: int, parent: int) -> tuple[int, str]:
    """Its handle and kind. The kernel's own default has the handle 0."""
    found = (each for each in netlink.get_qdiscs(index) if (each["index"], each["parent"]) == (index, parent))
    return next(((each["handle"], each.get_attr("TCA_KIND")) for each in found), (0, ""))


def _shaped(netlink: Netlink, index: int, way: Way) -> int | None:
    """The device that has our qdisc. An `ifb` is made first and removed last, so it stands for the rest."""
    if way.direction == EGRESS:
        return index if _qdisc(netlink, index, _ROOT)[0] == _OURS else None
    return _index_of(_ifb_name(way))


def _filter_priorities(netlink: Netlink, index: int, parent: int) -> set[int]:
    return {each["info"] >> 16 for each in netlink.get_filters(index, parent=parent)}


def _check_free(netlink: Netlink, index: int, way: Way) -> None:
    handle, kind = _qdisc(netlink, index, _ROOT if way.direction == EGRESS else _INGRESS_PARENT)
    if handle and _shaped(netlink, index, way) is None:
        raise OSError(f"somebody else has set up the qdisc {kind} there, which is left alone")


def _add(netlink: Netlink, index: int, way: Way) -> None:
    _check_free(netlink, index, way)
    if way.direction == EGRESS:
        _add_htb(netlink, index)
    else:
        netlink.link("add", ifname=_ifb_name(way), kind="ifb", txqlen=_QUEUE_PACKETS, state="up")


def _add_htb(netlink: Netlink, index: int) -> None:
    # Unlike `replace`, this fails if somebody else has just added theirs.
    netlink.tc("add", "htb", index, _OURS, default=_OWNERS & 0xFFFF)


def _remove(netlink: Netlink, index: int, way: Way) -> None:
    if (shaped := _shaped(netlink, index, way)) is None:
        return
    if way.direction == EGRESS:
        netlink.tc("del", "htb", index, _OURS)
        return
    if _qdisc(netlink, index, _INGRESS_PARENT)[1] == "ingress":
        priorities = _filter_priorities(netlink, index, _INGRESS)
        if priorities <= {_REDIRECT_PRIORITY}:
            netlink.tc("del", "ingress", index, _INGRESS)
        elif _REDIRECT_PRIORITY in priorities:
            _remove_filters(netlink, index, _INGRESS, _REDIRECT_PRIORITY)
    netlink.link("del", index=shaped)


def _remove_filters(netlink: Netlink, index: int, parent: int, priority: int) -> None:
    netlink.tc("del-filter", index=index, parent=parent, info=priority << 16)


def _share(netlink: Netlink, index: int, way: Way, shares: Shares) -> None:
    """Completes whatever an agent that was killed left half done."""
    if (shaped := _shaped(netlink, index, way)) is None:
        _check_free(netlink, index, way)
        raise OSError("its qdisc could not be set up")
    if _qdisc(netlink, shaped, _ROOT)[0] != _OURS:
        _add_htb(netlink, shaped)
    for handle, parent, rate, ceiling, priority in (
        (_LINK, _OURS, shares.total, shares.total, 0),
        (_OWNERS, _LINK, shares.total - shares.least, shares.total, 0),
        (_BORROWERS, _LINK, shares.least, shares.most, 7),
    ):
        rates = {"rate": rate // 8, "ceil": ceiling // 8, "burst": _burst(rate), "cburst": _burst(ceiling)}
        netlink.tc(
            "replace-class",
            "htb",
            shaped,
            handle,
            parent=parent,
            prio=priority,
            quantum=_QUANTUM_BYTES,
            **rates,
        )
    _classify(netlink, shaped, way, shares.borrowers)
    if way.direction != EGRESS:
        _redirect(netlink, index, shaped)


def _burst(bits_a_second: int) -> int:
    """A millisecond's worth, in bytes, so that a late timer costs no throughput."""
    return bits_a_second // 8000 + 1600


def _classify(netlink: Netlink, index: int, way: Way, addresses: tuple[str, ...]) -> None:
    """The new filters are in place before the old ones go, so that no borrower passes for an owner."""
    old = _filter_priorities(netlink, index, _OURS)
    first = next(each for each in range(10, 1000, 10) if not old & {each + 4, each + 6})
    for address in map(ip_address, addresses):
        protocol, source, destination = _HEADERS[address.version]
        offset, packed = source if way.direction == EGRESS else destination, address.packed
        keys = [f"0x{packed[at : at + 4].hex()}/0xffffffff+{offset + at}" for at in range(0, len(packed), 4)]
        place = {"parent": _OURS, "prio": first + address.version, "protocol": protocol}
        netlink.tc("add-filter", "u32", index, target=_BORROWERS, keys=keys, **place)
    for priority in old:
        _remove_filters(netlink, index, _OURS, priority)


def _redirect(netlink: Netlink, index: int, ifb: int) -> None:
    if not (kind := _qdisc(netlink, index, _INGRESS_PARENT)[1]):
        netlink.tc("add", "ingress", index, _INGRESS)
    elif kind != "ingress":
        raise OSError(f"somebody else has set up the qdisc {kind} there, which is left alone")
    if _REDIRECT_PRIORITY not in _filter_priorities(netlink, index, _INGRESS):
        action = {"kind": "mirred", "action": "redirect", "direction": "egress", "ifindex": ifb}
        place = {"parent": _INGRESS, "prio": _REDIRECT_PRIORITY, "protocol": _ALL_PROTOCOLS}
        netlink.tc("add-filter", "u32", index, target=_OWNERS, keys=["0x0/0x0+0"], action=action, **place)
