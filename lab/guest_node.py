"""A node in a virtual machine: cgroup v2, systemd, containerd and a kubelet with the systemd driver.

The control plane stays outside, since the guest may be emulated. Only for use under `lab.contained`.
"""

import json
import socket
import subprocess
from base64 import b64encode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from lab.cluster import Cluster
from lab.contained import CNI_PLUGINS, NODE_NAME
from lab.guest_disk import ADDRESS, DISK, GATEWAY, INITRD, KERNEL, SHELL_PORT
from lab.images import OUR_IMAGE, PAUSE_IMAGE, archive_of
from lab.node import KUBELET_CONFIG, controllers, pod_network, wait_until_schedulable
from lab.processes import Process, wait_for
from lab.programs import program
from lab.virtual_machine import bare_qemu

_TAP = "guest"
_POD_RANGE = "203.0.113.128/25"
_KERNEL_FLAGS = "root=/dev/vda rw console=ttyS0 panic=-1 net.ifnames=0 mitigations=off cryptomgr.notests"
RUNTIMES = {
    "runc": "SystemdCgroup = true",
    "crun": 'SystemdCgroup = true, BinaryName = "crun"',
    "wrong-driver": "SystemdCgroup = false",
}
"""Each is a RuntimeClass."""
_CONTAINERD = f"""
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
cni = {{ bin_dir = "{CNI_PLUGINS}" }}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes]
""" + "".join(
    f'{name} = {{ runtime_type = "io.containerd.runc.v2", options = {{ {options} }} }}\n'
    for name, options in RUNTIMES.items()
)
# As on k3s, the kubelet keeps its certificates elsewhere, and so makes no `pki` folder.
_KUBELET_UNIT = f"""
[Service]
ExecStart=/usr/local/bin/kubelet --config=/etc/kubelet.json --kubeconfig=/etc/kubeconfig \\
  --hostname-override={NODE_NAME} --node-ip={ADDRESS} --cert-dir=/var/lib/kubelet-certificates
"""


class Guest:
    def run(self, script: str, stdin: bytes = b"") -> str:
        """The output of a shell script that runs as root. Raises if it fails."""
        with socket.create_connection((ADDRESS, SHELL_PORT), timeout=600) as shell:
            shell.sendall(b64encode(script.encode()) + b"\n" + stdin)
            shell.shutdown(socket.SHUT_WR)
            output, _, status = shell.makefile(errors="replace").read().rpartition("\n")
        if status != "0":
            raise RuntimeError(f"`{script}` failed in the guest: {output}")
        return output

    def write(self, path: str | Path, content: str | bytes) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.run(f"install -D /dev/null {path}; cat > {path}", data)


@contextmanager
def running_guest_node(cluster: Cluster) -> Iterator[Guest]:
    with controllers(cluster), _booted(cluster.folder) as guest:
        files: dict[str | Path, str | bytes] = {
            "/etc/containerd/config.toml": _CONTAINERD,
            "/etc/cni/net.d/pods.conflist": pod_network(_POD_RANGE),
            "/etc/kubelet.json": json.dumps(KUBELET_CONFIG | {"cgroupDriver": "systemd"}),
            "/etc/systemd/system/kubelet.service": _KUBELET_UNIT,
            "/etc/kubeconfig": cluster.kubeconfig.read_text(),
            cluster.folder / "ca.crt": (cluster.folder / "ca.crt").read_text(),
            # Debian's runc is too old to have the newer conversion of shares, which its crun lacks too.
            **{f"/usr/local/bin/{name}": Path(program(name)).read_bytes() for name in ("kubelet", "runc")},
        }
        for path, content in files.items():
            guest.write(path, content)
        guest.run("systemctl restart containerd")
        for image in (PAUSE_IMAGE, OUR_IMAGE):
            guest.run("ctr -n k8s.io images import -", archive_of(image).read_bytes())
        guest.run("systemctl start kubelet")
        for name in RUNTIMES:
            runtime_class = {"metadata": {"name": name}, "handler": name}
            cluster.api.call("POST", "/apis/node.k8s.io/v1/runtimeclasses", runtime_class)
        wait_until_schedulable(cluster, seconds=300)
        yield guest


@contextmanager
def _booted(folder: Path) -> Iterator[Guest]:
    qemu = [
        *bare_qemu(),
        # With a second emulated CPU, the kernel can panic as it patches its scheduler for the first quota.
        *("-smp", "1", "-m", "4G"),
        *("-kernel", str(KERNEL), "-initrd", str(INITRD), "-append", _KERNEL_FLAGS),
        *("-drive", f"file={DISK},format=raw,if=virtio,snapshot=on", "-serial", "stdio"),
        *("-nic", f"tap,ifname={_TAP},script=no,downscript=no,model=virtio-net-pci"),
        *("-device", "virtio-rng-pci"),
    ]
    _ip(f"tuntap add {_TAP} mode tap")
    try:
        _ip(f"link set {_TAP} up")
        _ip(f"address add {GATEWAY}/25 dev {_TAP}")
        _ip(f"route add {_POD_RANGE} via {ADDRESS}")
        with Process(qemu, folder / "console.log") as machine:
            guest = Guest()

            def answers() -> str | None:
                machine.require_alive()
                with suppress(OSError):
                    return guest.run("echo up")
                return None

            wait_for(answers, seconds=300, pause=1)
            yield guest
    finally:
        _ip(f"link delete {_TAP}")


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)
