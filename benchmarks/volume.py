"""The disk benchmark on cgroup v2, in a guest whose disk is held to a rate as a cloud's volumes are."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec

from benchmarks.disk import measure
from benchmarks.report import Figure, note
from lab.virtual_machine import run_in_guest

# The rates are those of the smallest gp3 volume of Amazon's. The disk holds no data, and answers in 1 ms.
_DRIVE = "driver=null-co,if=none,id=volume,size=17179869184,latency-ns=1000000"
_RATES = f"throttling.iops-total=3000,throttling.bps-total={125 << 20}"
_DEVICES = ("-drive", f"{_DRIVE},{_RATES}", "-device", "virtio-blk-pci,drive=volume,addr=0x10")
_DISK = "vdb"


def run(folder: Path) -> Iterator[Figure]:
    note("starting the guest")
    with (log := folder / "guest.log").open("wb") as output:
        status = run_in_guest([sys.executable, "-m", __name__], output, _DEVICES)
    if status:
        raise RuntimeError(f"the guest failed:\n{log.read_text()}")
    yield from msgspec.json.decode(log.read_text().splitlines()[-1], type=list[Figure])


if __name__ == "__main__":
    figures = measure(Path(tempfile.mkdtemp()), Path("/dev", _DISK), _DISK, owners_reads=200)
    print(msgspec.json.encode(list(figures)).decode())
