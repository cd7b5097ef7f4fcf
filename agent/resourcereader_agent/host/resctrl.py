"""What the resctrl file system says of the hardware."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from resourcereader.model.errors import ResourceReaderError
from resourcereader_agent.host.open_file import read_if_present

RESCTRL_ROOT = "sys/fs/resctrl"


class NoResctrlError(ResourceReaderError):
    """The CPU has no cache allocation, or its file system is not mounted."""


class Hardware(NamedTuple):
    vendor: str
    full_mask: int
    fewest_bits: int
    domains: Mapping[str, list[int]]
    """Cache ids, which need not be consecutive, for `L3` and for `MB` if there is that."""


def read_hardware(host_root: Path) -> Hardware:
    root, cpuinfo = host_root / RESCTRL_ROOT, read_if_present(f"{host_root}/proc/cpuinfo") or ""
    if (mask := read_if_present(f"{root}/info/L3/cbm_mask")) is None:
        capable = re.search(r"\bcat_l3\b", cpuinfo)
        raise NoResctrlError(
            "it is not mounted; run `mount -t resctrl resctrl /sys/fs/resctrl` on the node"
            if capable
            else "the CPU lacks L3 cache allocation (cat_l3)"
        )
    lines = re.findall(r"^\s*(L3|MB):(.*)", read_if_present(f"{root}/schemata") or "", re.MULTILINE)
    vendor = re.search(r"vendor_id\s*:\s*(\S+)", cpuinfo)
    return Hardware(
        vendor[1] if vendor else "",
        int(mask, 16),
        int(read_if_present(f"{root}/info/L3/min_cbm_bits") or 1),
        {resource: sorted(map(int, re.findall(r"(\d+)\s*=", domains))) for resource, domains in lines},
    )


def group_threads(host_root: Path, group: str) -> set[int]:
    return set(map(int, (read_if_present(f"{host_root}/{RESCTRL_ROOT}/{group}/tasks") or "").split()))
