"""The node's CPUs, from sysfs."""

from pathlib import Path
from typing import NamedTuple

from resourcereader_agent.model.cpu_lists import parse_cpus


class Cpu(NamedTuple):
    id: int
    core: int
    socket: int
    numa_node: int


def read_topology(host_root: Path) -> tuple[Cpu, ...]:
    """Online CPUs. Where sysfs says no more, each is a core of its own. Raises `OSError` or `ValueError`."""
    folder = host_root / "sys/devices/system/cpu"
    numa_nodes = {
        cpu: int(path.parent.name.removeprefix("node"))
        for path in folder.parent.glob("node/node[0-9]*/cpulist")
        for cpu in parse_cpus(path.read_text())
    }

    def describe(cpu: int) -> Cpu:
        own = folder / f"cpu{cpu}"
        links = (int(link.name.removeprefix("node")) for link in own.glob("node[0-9]*"))
        return Cpu(
            cpu,
            _number(own / "topology/core_id", cpu),
            _number(own / "topology/physical_package_id", 0),
            numa_nodes[cpu] if cpu in numa_nodes else next(links, 0),
        )

    present = ",".join(path.name.removeprefix("cpu") for path in folder.glob("cpu[0-9]*"))
    online = present if present and not (folder / "online").exists() else (folder / "online").read_text()
    return tuple(map(describe, sorted(parse_cpus(online))))


def _number(path: Path, default: int) -> int:
    try:
        return int(path.read_text())
    except FileNotFoundError:
        return default
