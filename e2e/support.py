"""What the tests of both nodes share."""

import subprocess
import time
from contextlib import contextmanager

from lab.cluster import NODES, PODS
from lab.contained import NODE_NAME
from lab.helm import NAMESPACE, OURS, Helm
from lab.images import OUR_IMAGE
from lab.objects import pod
from lab.processes import Process, wait_for
from lab.programs import program

NODE = f"{NODES}/{NODE_NAME}"
OUR_PODS = f"{OURS}/pods"
IMAGE_VALUES = {"image": dict(zip(("repository", "tag"), OUR_IMAGE.split(":"), strict=True))}


class Lab:
    def __init__(self, cluster):
        self.cluster, self.api = cluster, cluster.api
        self.helm = Helm(cluster.folder, cluster.kubeconfig)

    def command(self, *arguments):
        return [program("kubectl"), f"--kubeconfig={self.cluster.kubeconfig}", *arguments]

    def kubectl(self, *arguments):
        return subprocess.run(self.command(*arguments), capture_output=True, text=True, timeout=200)

    def in_pod(self, name, code, namespace="default"):
        return self.kubectl("exec", "-n", namespace, name, "--", "python3", "-c", code)

    def in_background(self, name, code):
        return Process(
            self.command("exec", name, "--", "python3", "-c", code), self.cluster.folder / "exec.log"
        )

    def create(self, name, resources, command, **fields):
        made = pod(name, resources, on=None, terminationGracePeriodSeconds=2, **fields)
        made["spec"]["containers"][0] |= {"image": OUR_IMAGE, "command": command}
        self.api.create(made)
        return self.pod(name)

    def run(self, name, resources, command, **fields):
        """Tries again, as a controller would, if the loan shrank between the scheduler and the kubelet."""
        for _ in range(5):
            self.create(name, resources, command, **fields)
            until(lambda: self.pod(name)["status"]["phase"] != "Pending")
            if not self.pod(name)["status"].get("reason", "").startswith("OutOf"):
                break
            self.api.delete_pod(name)
        return self.running(name)

    def running(self, name):
        until(lambda: self.pod(name)["status"]["phase"] == "Running")
        return self.pod(name)

    def pod(self, name):
        return self.api.call("GET", f"{PODS}/{name}")

    def has_pod(self, name):
        return self.api.send("GET", f"{PODS}/{name}").ok

    def events(self, reason):
        return self.api.call("GET", f"/api/v1/events?fieldSelector=reason={reason}")["items"]

    def ours(self, component):
        selector = f"labelSelector=app.kubernetes.io/component={component}"
        return self.api.call("GET", f"{OUR_PODS}?{selector}")["items"]

    def node_state(self):
        node = self.api.call("GET", NODE)
        return (
            node["metadata"]["labels"],
            node["spec"],
            node["status"]["capacity"],
            node["status"]["allocatable"],
        )


@contextmanager
def reporting_lab(cluster):
    """Prints what pytest should show after a failure."""
    made = Lab(cluster)
    yield made
    print(made.kubectl("get", "pods,events", "-A").stdout)
    print(
        made.kubectl("logs", "-n", NAMESPACE, "-l", "app.kubernetes.io/name", "--tail=60", "--prefix").stdout
    )


def until(check, seconds=120):
    return wait_for(check, seconds=seconds, pause=0.25)


def next_offer(offers, wanted):
    """The idle pool's millicores, once they are as wanted."""
    deadline = time.monotonic() + 120
    while not wanted(lent := int(offers.next(60).pools[-1].resources["cpu"].value * 1000)):
        assert time.monotonic() < deadline, lent
    return lent


def step(text):
    print(f"{time.strftime('%T')} {text}", flush=True)
