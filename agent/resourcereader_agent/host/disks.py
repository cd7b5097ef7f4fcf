"""Finds the numbers of whole disks, since the kernel limits no partition."""

import re
from pathlib import Path

from resourcereader_agent.host.open_file import read_if_present

_BLOCK = "sys/class/block"


def disks_of_path(host_root: Path, path: str) -> list[str]:
    """For a device such as `/dev/sda1` or `/dev/mapper/data`. Empty if there is none."""
    name = path.removeprefix("/dev/")
    if name.startswith("mapper/"):
        return _numbers([device for device, mapped in _mapped(host_root) if f"mapper/{mapped}" == name])
    return _numbers([_devices(host_root) / name] if re.fullmatch(r"\w[\w-]{0,63}", name) else [])


def disks_of_group(host_root: Path, group: str) -> list[str]:
    """Those under an LVM volume group's volumes."""
    # The mapper's name is the group's, a dash and the volume's, with the dashes in either doubled.
    pattern = re.compile(re.escape(group.replace("-", "--")) + "-[^-].*")
    volumes = [device for device, mapped in _mapped(host_root) if pattern.fullmatch(mapped)]
    below = [each for volume in volumes for each in volume.glob("slaves/*")]
    return _numbers([each for each in below if each.name not in {volume.name for volume in volumes}])


def _devices(host_root: Path) -> Path:
    """Block devices have no namespace, so a container's own /sys serves where the host's is not mounted."""
    return host_root / _BLOCK if (host_root / _BLOCK).is_dir() else Path("/", _BLOCK)


def _mapped(host_root: Path) -> list[tuple[Path, str]]:
    return [(each, read_if_present(f"{each}/dm/name") or "") for each in _devices(host_root).glob("dm-*")]


def _numbers(devices: list[Path]) -> list[str]:
    disks = (each.resolve().parent if (each / "partition").exists() else each for each in devices)
    return sorted({number for each in disks if (number := read_if_present(f"{each}/dev"))})
