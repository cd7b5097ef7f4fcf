"""`python -m lab.contained ARG...` builds the images, then runs `e2e/` where a kubelet can do no harm.

With `--shell` it runs `lab.playground` there instead.

A kubelet sets host-wide sysctls and makes /kubepods. So it gets namespaces of its own, cgroups below this
process's as its roots, and a /proc/sys that is read-only outside its own network settings.
"""

import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from lab.cgroups import remove_tree
from lab.cluster import SERVICE_HOST
from lab.guest_disk import build_disk
from lab.images import build_images

NODE_NAME = "lab-node"
NODE_ADDRESS = "192.0.2.1"
CNI_PLUGINS = "/usr/lib/cni"
INSIDE = "LAB_CONTAINED"

_PACKAGES = {
    "buildah": "buildah",
    "busybox": "busybox-static",
    "containerd": "containerd",
    "debootstrap": "debootstrap",
    "dnsmasq": "dnsmasq-base",
    "ip": "iproute2",
    "mke2fs": "e2fsprogs",
    "qemu-system-x86_64": "qemu-system-x86",
    "runc": "runc",
    f"{CNI_PLUGINS}/ptp": "containernetworking-plugins",
}
_MOUNT = Path("/sys/fs/cgroup")
_SECONDS = 3600
_NO_TESTS = 5
"""pytest's exit status when it selects none."""
# The kubelet gives up unless it finds these values, or can write them.
_EXPECTED_SYSCTLS = {
    "vm/overcommit_memory": 1,
    "vm/panic_on_oom": 0,
    "kernel/panic": 10,
    "kernel/panic_on_oops": 1,
    "kernel/keys/root_maxkeys": 1_000_000,
    "kernel/keys/root_maxbytes": 25_000_000,
}


def _hierarchies() -> dict[str, tuple[str, str]]:
    """By mount name: the arguments that mount it, and this process's cgroup in it."""
    found = {}
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = line.split(":", 2)
        options = f"none,{controllers}" if controllers.startswith("name=") else controllers
        how = f"-t cgroup -o {options}" if controllers else "-t cgroup2"
        found[controllers.removeprefix("name=") or "unified"] = (how, own)
    return {name: each for name, each in found.items() if (_MOUNT / name).is_dir()}


def _script(hierarchies: dict[str, tuple[str, str]]) -> str:
    lines = [
        f"umount --recursive {_MOUNT}; mount -t sysfs -o ro sysfs /sys; mount -t tmpfs tmpfs {_MOUNT}",
        *(
            f"mkdir {_MOUNT}/{name}; mount {how} cgroup {_MOUNT}/{name}"
            for name, (how, _) in hierarchies.items()
        ),
        "mount --bind /proc/sys /proc/sys; mount --bind /proc/sys/net /proc/sys/net",
        "mount -o remount,bind,ro /proc/sys; mount --bind /dev/null /dev/kmsg",
        *(f"mount -t tmpfs tmpfs {folder}" for folder in ("/run", "/var/log", "/var/lib")),
        *(
            f"echo {value} > /run/sysctl-{index}; mount --bind -o ro /run/sysctl-{index} /proc/sys/{name}"
            for index, (name, value) in enumerate(_EXPECTED_SYSCTLS.items())
        ),
        f"mount --make-rshared /; hostname {NODE_NAME}; ip link set lo up",
        *(f"ip address add {address}/32 dev lo" for address in (NODE_ADDRESS, SERVICE_HOST)),
        # The shell stays as process 1, to collect the orphans of containers.
        '"$@"; exit',
    ]
    return "\n".join(lines)


def main() -> None:
    if os.geteuid() or not (_MOUNT / "cpu").is_dir():
        sys.exit("This needs root, on a machine with cgroup v1.")
    if missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
        sys.exit(f"Install these Debian packages first: {' '.join(missing)}")
    build_images()
    is_shell = sys.argv[1:] == ["--shell"]
    if is_shell:
        sys.exit(_run_contained(["lab.playground"], seconds=None))
    build_disk()
    # A kubelet leaves much behind, so each file of tests gets namespaces of its own.
    files = sorted(Path("e2e").glob("test_*.py"))
    statuses = [_run_contained(["pytest", str(each), *sys.argv[1:]], seconds=_SECONDS) for each in files]
    sys.exit(max((each for each in statuses if each != _NO_TESTS), key=abs, default=_NO_TESTS))


def _run_contained(module: list[str], *, seconds: float | None) -> int:
    hierarchies, name = _hierarchies(), f"resourcereader-{secrets.token_hex(4)}"
    roots = [Path(f"{_MOUNT}/{mount}{own}") / name for mount, (_, own) in hierarchies.items()]
    with ExitStack() as cleanup:
        for root in roots:
            root.mkdir()
            cleanup.callback(remove_tree, root)
            for file in filter(Path.exists, (root / "cpuset.cpus", root / "cpuset.mems")):
                file.write_text((root.parent / file.name).read_text())
        join = "".join(f"echo $$ > {root}/cgroup.procs; " for root in roots) + 'exec "$@"'
        namespaces = [f"--{kind}" for kind in ("net", "mount", "pid", "cgroup", "ipc", "uts")]
        unshare = ["unshare", *namespaces, "--fork", "--kill-child", "--mount-proc", "--propagation=private"]
        inner = ["sh", "-ec", _script(hierarchies), "sh", sys.executable, "-m", *module]
        command = ["sh", "-ec", join, "sh", *unshare, *inner]
        return subprocess.run(command, env=os.environ | {INSIDE: "1"}, timeout=seconds).returncode


if __name__ == "__main__":
    main()
