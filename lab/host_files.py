"""Plain files in place of what is host-wide or needs hardware: sysctls, scheduler features and resctrl."""

from collections.abc import Mapping
from pathlib import Path

HOST_WIDE = {
    "proc/cpuinfo": "vendor_id\t: GenuineIntel\nflags\t: cat_l3 mba\n",
    "proc/sys/vm/min_free_kbytes": "67584\n",
    "proc/sys/vm/watermark_scale_factor": "10\n",
    "sys/kernel/debug/sched/features": "PLACE_LAG NO_NEXT_BUDDY\n",
    "sys/fs/resctrl/info/L3/cbm_mask": "7ff\n",
    "sys/fs/resctrl/schemata": "    L3:0=7ff;2=7ff\n    MB:0=100;2=100\n",
}


def write_files(root: Path, contents: Mapping[str, str]) -> None:
    for name, content in contents.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
