"""Our webhook as a real process, registered by the chart's own configuration."""

import json
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import requests

from lab.cluster import Cluster, Object
from lab.helm import Helm
from lab.objects import pod
from lab.processes import free_port, wait_for
from lab.server import Daemon

REGISTRATIONS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
PRIORITY_CLASSES = "/apis/scheduling.k8s.io/v1/priorityclasses"


class Webhook(Daemon):
    def __init__(self, cluster: Cluster, folder: Path, *flags: object, port: int | None = None) -> None:
        self.port = port or free_port()
        self.url = f"https://127.0.0.1:{self.port}/pods"
        self.pem = folder / "webhook.pem"
        cluster.authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(self.pem)
        self.session = requests.Session()
        self.session.trust_env, self.session.verify = False, str(cluster.folder / "ca.crt")
        own = ("--listen", f"127.0.0.1:{self.port}", "--tls-cert", self.pem, "--tls-key", self.pem)
        super().__init__(folder, "webhook", "--kubeconfig", cluster.kubeconfig, *own, *flags)

    def ask(self, review: Object) -> Object:
        """The response, with its patch decoded."""
        response = self.session.post(self.url, json=review, timeout=30).json()["response"]
        return dict(response, patch=json.loads(b64decode(response.get("patch", "")) or "[]"))


def review_of(item: Object, **request: object) -> Object:
    about = {"uid": "1", "operation": "CREATE", "namespace": item["metadata"]["namespace"], "object": item}
    return {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": about | request}


@contextmanager
def registered(cluster: Cluster, port: int, *, only_in: str = "") -> Iterator[None]:
    """As the chart's but for the address, the authority and any namespace. Nothing need listen there yet."""
    api = cluster.api
    made = {each["kind"]: each for each in Helm(cluster.folder).rendered({"webhook": {"enabled": True}})}
    configuration = made["MutatingWebhookConfiguration"]
    authority = b64encode(cluster.authority.cert_pem.bytes()).decode()
    for each in configuration["webhooks"]:
        each["clientConfig"] = {"url": f"https://127.0.0.1:{port}/pods", "caBundle": authority}
        if only_in:
            condition = {"name": "only-in", "expression": f"request.namespace == '{only_in}'"}
            each["matchConditions"] = [*each.get("matchConditions", ()), condition]
    api.send("POST", PRIORITY_CLASSES, made["PriorityClass"])
    api.call("POST", REGISTRATIONS, configuration)
    try:
        wait_for(lambda: is_in_force(cluster, only_in or "default"))
        yield
    finally:
        api.call("DELETE", f"{REGISTRATIONS}/{configuration['metadata']['name']}")
        wait_for(lambda: not is_in_force(cluster, only_in or "default"))


def is_in_force(cluster: Cluster, namespace: str = "default") -> bool:
    """A peer's pod that names its node is refused, whether the webhook is up or down."""
    probe = pod("probe", origin="probe")
    probe["metadata"]["namespace"] = namespace
    return not cluster.api.send("POST", f"/api/v1/namespaces/{namespace}/pods?dryRun=All", probe).ok
