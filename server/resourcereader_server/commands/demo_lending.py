"""The tour's second part: a full cluster lends plain CPU, and the webhook's own rules convert a pod."""

from collections.abc import Iterator
from typing import Any

from rich.console import RenderableType

from resourcereader.kube.objects.namespaces import Namespace
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader.policy.model import Policy
from resourcereader.policy.sharing import Sharing
from resourcereader_server.admission.rules import Terms, on_create

POLICY = {"pools": [{"name": "firm"}, {"name": "spare", "capacity": "idle"}]}
_WORKERS = ("worker-1", "worker-2")


def fill_with_owners(objects: dict[str, Any]) -> None:
    for name in [name for name, item in objects.items() if item["kind"] == "Pod"]:
        del objects[name]
    for name in _WORKERS:
        objects[name].pop("spec", None)
        everything = {key: objects[name]["status"]["allocatable"][key] for key in ("cpu", "memory")}
        objects[f"on-{name}"] = example_pod(f"on-{name}", everything, {}, nodeName=name)


def lend(objects: dict[str, Any]) -> None:
    for name in _WORKERS:
        objects[name]["status"]["allocatable"] |= {BATCH_CPU: "7000", BATCH_MEMORY: "24Gi"}


def example_pod(name: str, requests: dict[str, str], labels: dict[str, str], **spec: str) -> dict[str, Any]:
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "labels": labels},
        "spec": {"containers": [{"name": name, "resources": {"requests": requests}}], **spec},
    }


def admission_of_a_plain_pod(policy: Policy, peer: str) -> Iterator[RenderableType]:
    pod = example_pod("render", {"cpu": "2", "memory": "4Gi"}, {"virtualkubelet.liqo.io/nodename": "spare"})
    verdict = on_create(
        pod, Namespace("jobs", peer=peer), Terms(sharing=Sharing(policy), slices_of=lambda _: ())
    )
    patch: dict[object, Any] = {each["path"]: each["value"] for each in verdict.patch}
    yield f"{peer} sends an unmodified pod to the pool spare, and the webhook makes it a {verdict.outcome}."
    for title, containers in (("sent", pod["spec"]["containers"]), ("runs", patch["/spec/containers"])):
        requests = containers[0]["resources"]["requests"]
        yield f"{title}  " + ", ".join(f"{name} {amount}" for name, amount in requests.items())
