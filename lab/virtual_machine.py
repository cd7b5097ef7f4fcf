"""Runs pytest as root in a QEMU guest that has only cgroup v2: `python -m lab.virtual_machine ARG...`.

The guest sees the host's files read-only, and has an empty disk and no network device. Its /tmp and /run are
its own: of the host's files there, only the repository and the Python environment show. Without KVM the guest
is emulated, which is fit for checking what the kernel does but not how fast.
"""

import lzma
import os
import platform
import re
import shlex
import shutil
import signal
import struct
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from lab.programs import PREFIX

REPOSITORY = PREFIX.parent
CACHE = PREFIX / "vm"
LIMIT_MINUTES = 30

_QEMU = "qemu-system-x86_64"
_PACKAGES = {_QEMU: "qemu-system-x86", "busybox": "busybox-static", "cpio": "cpio"}
# What they need in turn differs between kernels, so it is read from the modules themselves.
_MODULES = ("virtio_pci", "9pnet_virtio", "9p", "virtio_blk")
_DISK_BYTES = 1 << 30
# A panic ends QEMU at once, and is the only kernel message that may come between pytest's lines.
_KERNEL_FLAGS = "console=ttyS0 loglevel=1 panic=-1 cgroup_no_v1=all cryptomgr.notests"
_PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider")

# QEMU's exit status says nothing about the guest, so pytest's leaves by the second serial port.
_INIT = """\
#!/bin/busybox sh
set -e
/bin/busybox --install -s /bin
export PATH=/bin
mkdir -p /dev /host /guest
mount -t devtmpfs dev /dev
stty -opost
for module in /modules/*; do insmod "$module"; done
ip link set lo up

mount -t 9p -o trans=virtio,version=9p2000.L,ro,cache=loose,msize=512000 host /host
mount -o bind /host /guest
mount -t proc proc /guest/proc
mount -t sysfs sys /guest/sys
mount -t cgroup2 cgroup2 /guest/sys/fs/cgroup
echo "+cpu +cpuset +memory +io" > /guest/sys/fs/cgroup/cgroup.subtree_control
mount -o bind /dev /guest/dev
ln -s /proc/self/fd /dev/fd
mkdir -p /dev/shm
for folder in /tmp /run /dev/shm; do mount -t tmpfs tmpfs "/guest$folder"; done
for folder in {visible}; do
    mkdir -p "/guest$folder"
    mount -o bind "/host$folder" "/guest$folder"
done

status=0
chroot /guest {command} < /dev/null || status=$?
echo $status > /dev/ttyS1
# Setting a mode waits until the console has sent everything.
stty -opost
# Keeps the kernel's farewell from following pytest's summary.
echo 0 > /guest/proc/sys/kernel/printk
poweroff -f
"""


class VirtualMachineError(Exception):
    pass


def _run(*command: str | Path, folder: Path = REPOSITORY, text: str = "") -> str:
    done = subprocess.run(command, cwd=folder, input=text, capture_output=True, text=True)
    if done.returncode:
        raise VirtualMachineError(f"`{shlex.join(map(str, command))}` failed: {done.stderr.strip()}")
    return done.stdout


def _is_static(program: str) -> bool:
    return subprocess.run(["ldd", program], capture_output=True).returncode != 0


def check_host() -> None:
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise VirtualMachineError("The virtual machine needs an x86-64 Linux host.")
    missing = [package for program, package in _PACKAGES.items() if not shutil.which(program)]
    # The initrd has no C library.
    if (busybox := shutil.which("busybox")) and not _is_static(busybox):
        missing.append(_PACKAGES["busybox"])
    if missing:
        raise VirtualMachineError(f"The virtual machine needs these Debian packages: {' '.join(missing)}")


def _download_kernel(folder: Path) -> Path:
    """The unpacked files of Debian's current kernel package."""
    if not shutil.which("apt-get"):
        raise VirtualMachineError("The guest's kernel is fetched with apt-get, which this host lacks.")
    listing = subprocess.run(["apt-cache", "depends", "linux-image-amd64"], capture_output=True, text=True)
    if not (package := re.search(r"linux-image-\d\S+", listing.stdout)):
        raise VirtualMachineError("apt does not know Debian's linux-image-amd64; run `apt-get update`.")
    print("Fetching", package[0], file=sys.stderr)
    _run("apt-get", "download", package[0], folder=folder)
    _run("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder / "files")
    return folder / "files"


def _uncompressed(image: bytes) -> bytes:
    """The kernel inside an xz bzImage, which an emulated CPU takes seconds to unpack; others as they are."""
    # The x86 boot protocol fixes where these two fields are.
    setup_sectors, (payload_offset,) = image[0x1F1], struct.unpack_from("<I", image, 0x248)
    payload = image[(setup_sectors + 1) * 512 + payload_offset :]
    return lzma.LZMADecompressor().decompress(payload) if payload.startswith(b"\xfd7zXZ") else image


def _modules_in_load_order(files: Path) -> list[bytes]:
    paths = {path.name.partition(".")[0]: path for path in files.rglob("*.ko*")}
    ordered: dict[str, bytes] = {}

    def add(name: str) -> None:
        # One that has no file is built in.
        if name in ordered or name not in paths:
            return
        module = paths[name].read_bytes()
        if paths[name].suffix == ".xz":
            module = lzma.decompress(module)
        if needs := re.search(rb"depends=([\w,-]+)", module):
            for need in needs[1].decode().split(","):
                add(need)
        ordered[name] = module

    for name in _MODULES:
        add(name)
    return list(ordered.values())


def cached_kernel(scratch: Path) -> Path:
    """A folder with `image` and `modules/`, fetched on first use."""
    kernel = CACHE / "-".join(("kernel", *_MODULES))
    if not kernel.exists():
        files, staged = _download_kernel(scratch), scratch / "kernel"
        (staged / "modules").mkdir(parents=True)
        (staged / "image").write_bytes(_uncompressed(next(files.glob("boot/vmlinuz-*")).read_bytes()))
        for position, module in enumerate(_modules_in_load_order(files)):
            (staged / "modules" / f"{position:02}.ko").write_bytes(module)
        # Last, so that an interrupted fetch leaves nothing that looks complete.
        staged.rename(kernel)
    return kernel


def _guest_environment() -> dict[str, str]:
    return {
        "CI": "true",
        "COLUMNS": str(shutil.get_terminal_size().columns),
        "HOME": "/tmp",
        "LAB_SCRATCH_DISK": "/dev/vda",
        "HYPOTHESIS_STORAGE_DIRECTORY": "/tmp/hypothesis",
        "LANG": "C.UTF-8",
        "PATH": f"{Path(sys.executable).parent}:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin",
        "PYTHONDONTWRITEBYTECODE": "1",
        # The guest's console is a terminal even when our output is not.
        "PY_COLORS": str(int(sys.stdout.isatty())),
    }


def init_script(program: Sequence[str]) -> str:
    folders = {REPOSITORY, Path(sys.prefix), Path(sys.base_prefix)}
    covered = [str(path) for path in sorted(folders) if path.parts[1:2] in (("tmp",), ("run",))]
    variables = [f"{name}={value}" for name, value in _guest_environment().items()]
    command = ["/usr/bin/env", "-i", "-C", str(REPOSITORY), *variables, *program]
    return _INIT.format(visible=shlex.join(covered), command=shlex.join(command))


def build_initrd(kernel: Path, script: str, scratch: Path) -> Path:
    tree, initrd = scratch / "tree", scratch / "initrd"
    shutil.copytree(kernel / "modules", tree / "modules")
    (tree / "bin").mkdir()
    shutil.copy(str(shutil.which("busybox")), tree / "bin")
    (tree / "init").write_text(script)
    (tree / "init").chmod(0o755)
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    _run("cpio", "--create", "--format=newc", "--owner=0:0", "-O", initrd, folder=tree, text=names)
    return initrd


def write_bytecode() -> None:
    """Compiles here what the guest would compile slowly and could not keep."""
    # Unlike compileall, this covers the plugins, which pytest rewrites and caches under names of its own.
    # A failure is left for the guest to report.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([*_PYTEST, "--help"], cwd=REPOSITORY, env=environment, capture_output=True)


def _kvm_is_usable() -> bool:
    # Some sandboxes offer the device on a CPU that cannot run an ordinary guest.
    in_hardware = re.search(r"\b(vmx|svm)\b", Path("/proc/cpuinfo").read_text())
    return bool(in_hardware) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def bare_qemu() -> list[str]:
    """A machine with no device yet."""
    accelerators = ("-accel", "kvm", "-accel", "tcg") if _kvm_is_usable() else ("-accel", "tcg")
    return [_QEMU, *accelerators, "-nodefaults", "-no-reboot", "-display", "none"]


def qemu_command(kernel: Path, initrd: Path, status: Path, disk: Path) -> list[str]:
    return [
        *(*bare_qemu(), "-smp", "2", "-m", "2G", "-nic", "none"),
        *("-kernel", str(kernel / "image"), "-initrd", str(initrd), "-append", _KERNEL_FLAGS),
        *("-drive", f"file={disk},format=raw,if=virtio,readonly=on"),
        *("-serial", "stdio", "-serial", f"file:{status}"),
        *("-virtfs", "local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap"),
    ]


def stream(command: Sequence[str], to: BinaryIO) -> None:
    """Copies the command's output until it ends, and never leaves it running."""
    # Through a pipe, because QEMU would make our own output non-blocking.
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as guest:
        assert guest.stdout
        deadline = time.monotonic() + LIMIT_MINUTES * 60
        limit = threading.Timer(LIMIT_MINUTES * 60, guest.kill)
        limit.start()
        try:
            while output := os.read(guest.stdout.fileno(), 65536):
                to.write(output)
                to.flush()
            if time.monotonic() >= deadline:
                raise VirtualMachineError(f"The guest was stopped after {LIMIT_MINUTES} minutes.")
        finally:
            limit.cancel()
            guest.kill()


def run_in_guest(program: Sequence[str], output: BinaryIO, devices: Sequence[str] = ()) -> int:
    """`devices` are more flags for QEMU."""
    check_host()
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE) as folder:
        scratch = Path(folder)
        kernel, status = cached_kernel(scratch), scratch / "status"
        initrd = build_initrd(kernel, init_script(program), scratch)
        write_bytecode()
        status.touch()
        with (disk := scratch / "disk").open("wb") as empty:
            empty.truncate(_DISK_BYTES)
        stream([*qemu_command(kernel, initrd, status, disk), *devices], output)
        if not (reported := status.read_text().strip()).isdigit():
            raise VirtualMachineError("The guest died before its program finished.")
        return int(reported)


def main() -> None:
    # As an exception, so that the guest and the scratch folder go too.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(run_in_guest([*_PYTEST, *sys.argv[1:]], sys.stdout.buffer))
    except VirtualMachineError as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)


if __name__ == "__main__":
    main()
