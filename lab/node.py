"""What turns a control plane into a one-node cluster that runs pods. Only for use under `lab.contained`."""

import json
import os
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from lab.cluster import NODES, Cluster
from lab.contained import CNI_PLUGINS, INSIDE, NODE_ADDRESS, NODE_NAME
from lab.images import OUR_IMAGE, PAUSE_IMAGE, archive_of
from lab.processes import Process, wait_for
from lab.programs import program

_SOCKET = "/run/containerd/containerd.sock"
_DOMAIN = "cluster.local"
_CONTAINERD = """
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "{plugins}", conf_dir = "{folder}/cni" }}
"""
KUBELET_CONFIG = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": f"unix://{_SOCKET}",
    "authentication": {"anonymous": {"enabled": True}, "webhook": {"enabled": False}},
    "authorization": {"mode": "AlwaysAllow"},
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "clusterDNS": [NODE_ADDRESS],
    "clusterDomain": _DOMAIN,
    "volumePluginDir": "/var/lib/kubelet/volume-plugins",
    "evictionHard": {"memory.available": "100Mi"},
    "imageGCHighThresholdPercent": 100,
}
_UNDER_CONTAINMENT = {
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "address": NODE_ADDRESS,
}


def pod_network(subnet: str) -> str:
    addresses = {"type": "host-local", "subnet": subnet, "routes": [{"dst": "0.0.0.0/0"}]}
    return json.dumps(
        {"cniVersion": "0.3.1", "name": "pods", "plugins": [{"type": "ptp", "ipam": addresses}]}
    )


@contextmanager
def running_node(cluster: Cluster) -> Iterator[None]:
    """On this machine's own kernel, with cgroup v1 and the cgroupfs driver."""
    folder = cluster.folder
    (folder / "cni").mkdir()
    (folder / "cni/pods.conflist").write_text(pod_network("203.0.113.0/25"))
    (folder / "containerd.toml").write_text(
        _CONTAINERD.format(pause=PAUSE_IMAGE, plugins=CNI_PLUGINS, folder=folder)
    )
    (folder / "kubelet.json").write_text(json.dumps(KUBELET_CONFIG | _UNDER_CONTAINMENT))
    containerd = ["containerd", f"--config={folder}/containerd.toml"]
    kubelet = [program("kubelet"), f"--kubeconfig={cluster.kubeconfig}", f"--config={folder}/kubelet.json"]
    with controllers(cluster), Process(containerd, folder / "containerd.log"):
        wait_for(Path(_SOCKET).exists)
        for image in (PAUSE_IMAGE, OUR_IMAGE):
            subprocess.run(["ctr", "-n", "k8s.io", "images", "import", archive_of(image)], check=True)
        with Process([*kubelet, f"--node-ip={NODE_ADDRESS}"], folder / "kubelet.log") as started:
            try:
                wait_until_schedulable(cluster, seconds=90)
            finally:
                started.require_alive()
            yield


@contextmanager
def controllers(cluster: Cluster) -> Iterator[None]:
    """The scheduler, the controller manager and DNS."""
    if INSIDE not in os.environ:
        raise RuntimeError("a node must not run on this machine itself; use `make e2e`")
    manager = [
        *(program("kube-controller-manager"), f"--kubeconfig={cluster.kubeconfig}"),
        *("--leader-elect=false", "--secure-port=0", f"--root-ca-file={cluster.folder}/ca.crt"),
    ]
    with (
        cluster.start_scheduler(),
        Process(manager, cluster.folder / "kube-controller-manager.log"),
        _serving_names(cluster),
    ):
        yield


def wait_until_schedulable(cluster: Cluster, *, seconds: float) -> None:
    def is_schedulable() -> bool:
        found = cluster.api.send("GET", f"{NODES}/{NODE_NAME}")
        return found.ok and not found.json()["spec"].get("taints")

    wait_for(is_schedulable, seconds=seconds, pause=0.5)


@contextmanager
def _serving_names(cluster: Cluster) -> Iterator[None]:
    """In place of cluster DNS and kube-proxy: a Service's name gives the addresses of its pods."""
    hosts, stop = cluster.folder / "hosts", threading.Event()
    hosts.touch()
    flags = ("--keep-in-foreground", "--conf-file", "--no-resolv", "--no-hosts", "--local=/#/", "--user=root")

    def follow() -> None:
        while not stop.wait(1):
            with suppress(requests.RequestException):
                lines = "".join(
                    f"{endpoint['addresses'][0]} {service}.{each['metadata']['namespace']}.svc.{_DOMAIN}\n"
                    for each in cluster.api.call("GET", "/apis/discovery.k8s.io/v1/endpointslices")["items"]
                    for service in [each["metadata"]["labels"]["kubernetes.io/service-name"]]
                    for endpoint in each.get("endpoints") or ()
                    if endpoint["conditions"].get("ready")
                )
                if lines != hosts.read_text():
                    hosts.write_text(lines)
                    server.child.send_signal(signal.SIGHUP)

    with Process(["dnsmasq", *flags, f"--addn-hosts={hosts}"], cluster.folder / "dnsmasq.log") as server:
        thread = threading.Thread(target=follow, daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
