"""A node, two of its pods and a remote host, each in a network namespace of its own.

    owner --+
            +-- node (eth0) -- switch -- remote
    borrower+

The switch has the link's speed and its queues, so the node's `eth0` is left with the kernel's default.
"""

import ctypes
import re
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from lab.processes import Process, wait_for

REMOTE, OWNER, BORROWER = "10.2.0.2", "10.3.0.2", "10.4.0.2"
UPLINK = "eth0"
_CLONE_NEWNET = 0x4000_0000
# The side that is the default gateway, its device, the other side, and the first bytes of their addresses.
_CABLES = (
    ("switch", "to-node", "node", "10.1.0"),
    ("switch", "to-remote", "remote", "10.2.0"),
    ("node", "to-owner", "owner", "10.3.0"),
    ("node", "to-borrower", "borrower", "10.4.0"),
)


class NoNetworkError(Exception):
    pass


class Network:
    def __init__(self, folder: Path, megabits: int) -> None:
        self._folder, self._megabits = folder, megabits
        self._holders: dict[str, int] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            subprocess.run(["unshare", "--net", "tc", "qdisc"], check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise NoNetworkError(f"this needs root and iproute2: {error}") from None
        with ExitStack() as self._cleanup:
            for name in ("switch", "node", "remote", "owner", "borrower"):
                self._add_namespace(name)
            self._wire()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def command(self, inside: str, *words: object) -> list[str]:
        return ["nsenter", f"--net=/proc/{self._holders[inside]}/ns/net", *map(str, words)]

    def run(self, inside: str, line: str) -> str:
        done = subprocess.run(self.command(inside, "sh", "-ec", line), capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"{line}: {done.stderr}{done.stdout[-500:]}")
        return done.stdout

    def traffic_control(self) -> str:
        """All that the node has."""
        shown = self.run("node", f"tc qdisc; tc filter show dev {UPLINK} ingress; ip -brief link")
        return re.sub(r"direct_packets_stat \d+", "", shown)

    @contextmanager
    def entered(self, name: str) -> Iterator[None]:
        """For this thread and the processes that it starts."""
        with Path("/proc/thread-self/ns/net").open() as before:
            with Path(f"/proc/{self._holders[name]}/ns/net").open() as wanted:
                _set_namespace(wanted.fileno())
            try:
                yield
            finally:
                _set_namespace(before.fileno())

    def _add_namespace(self, name: str) -> None:
        command = ["unshare", "--net", "sh", "-c", "ip link set lo up; echo made; exec sleep 1800"]
        holder = self._cleanup.enter_context(Process(command, self._folder / f"namespace-{name}.log"))
        wait_for(lambda: "made" in holder.output)
        self._holders[name] = holder.child.pid
        self.run(name, "echo 1 > /proc/sys/net/ipv4/ip_forward")

    def _wire(self) -> None:
        for gateway, device, other, prefix in _CABLES:
            self.run(
                gateway, f"ip link add {device} type veth peer name {UPLINK} netns {self._holders[other]}"
            )
            self.run(gateway, f"ip address add {prefix}.1/24 dev {device}; ip link set {device} up")
            self.run(other, f"ip address add {prefix}.2/24 dev {UPLINK}; ip link set {UPLINK} up")
            self.run(other, f"ip route add default via {prefix}.1")
        self.run("switch", "ip route add 10.0.0.0/8 via 10.1.0.2")
        for device in ("to-node", "to-remote"):
            self.run(
                "switch",
                f"tc qdisc add dev {device} root tbf rate {self._megabits}mbit burst 256k latency 20ms",
            )


def _set_namespace(descriptor: int) -> None:
    if ctypes.CDLL(None, use_errno=True).setns(descriptor, _CLONE_NEWNET):
        raise OSError(ctypes.get_errno(), "setns")
