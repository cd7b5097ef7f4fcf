"""The disk of a node such as people run: Debian 13 with systemd, containerd and crun. Built once."""

import shutil
import subprocess

from lab.virtual_machine import CACHE

FOLDER = CACHE / "node"
KERNEL, INITRD, DISK = (FOLDER / name for name in ("vmlinuz", "initrd.img", "disk"))
ADDRESS, GATEWAY, SHELL_PORT = "192.0.2.130", "192.0.2.129", 2222

_PACKAGES = (
    "linux-image-cloud-amd64,systemd-sysv,dbus,udev,containerd,crun,containernetworking-plugins,iproute2"
)
_UNITS = "etc/systemd/system"
# In place of ssh, which is slow under emulation. Only the test's own network namespace can reach it.
_SHELL = """\
#!/bin/sh
read -r command
sh -ec "$(echo "$command" | base64 --decode)" 2>&1
printf '\\n%s' $?
"""
_FILES = {
    "etc/systemd/network/lab.network": (
        f"[Match]\nName=eth0\n[Network]\nAddress={ADDRESS}/25\nGateway={GATEWAY}\n"
    ),
    "etc/sysctl.d/forward.conf": "net.ipv4.ip_forward=1\n",
    "usr/local/bin/lab-shell": _SHELL,
    f"{_UNITS}/lab-shell.socket": (
        f"[Socket]\nListenStream={SHELL_PORT}\nAccept=yes\n[Install]\nWantedBy=sockets.target\n"
    ),
    f"{_UNITS}/lab-shell@.service": (
        "[Service]\nExecStart=/bin/sh /usr/local/bin/lab-shell\nStandardInput=socket\n"
    ),
}


def build_disk() -> None:
    if DISK.exists():
        return
    root = FOLDER / "root"
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir(parents=True)
    debootstrap = ("debootstrap", "--variant=minbase", f"--include={_PACKAGES}", "trixie")
    subprocess.run(["unshare", "--mount", *debootstrap, root], check=True)
    for name, text in _FILES.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text)
    systemctl = ("chroot", root, "systemctl", "--quiet")
    subprocess.run([*systemctl, "enable", "systemd-networkd", "lab-shell.socket"], check=True)
    subprocess.run([*systemctl, "mask", "apt-daily.timer", "apt-daily-upgrade.timer"], check=True)
    for file in (KERNEL, INITRD):
        shutil.copy(root / file.name, file)
    staged = FOLDER / "staged"
    subprocess.run(["mke2fs", "-q", "-t", "ext4", "-d", root, staged, "6G"], check=True)
    shutil.rmtree(root)
    # Last, so that an interrupted build leaves nothing that looks complete.
    staged.rename(DISK)
