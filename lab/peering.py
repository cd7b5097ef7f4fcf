"""A stand-in for what Liqo does with a peer's pod, written from its source. Liqo itself does not run here.

The consumer's scheduler and virtual kubelet make a ShadowPod. The provider checks it against the peer's
quota, and creates the real pod from it.
"""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction

import requests

from lab.cluster import ApiServer, Object
from lab.liqo import slice_path
from resourcereader import Offer, Quantity

NAMESPACES = "/api/v1/namespaces"
_CARRIED = (
    *("containers", "initContainers", "volumes", "tolerations", "topologySpreadConstraints", "restartPolicy"),
    *("terminationGracePeriodSeconds", "runtimeClassName", "securityContext"),
)
_VIRTUAL_TAINT = "virtual-node.liqo.io/not-allowed"


class NotOffloadedError(Exception):
    """The pod stays Pending on the consumer."""


@dataclass
class VirtualNode:
    name: str
    resources: Mapping[str, Quantity]
    label_domain: str
    node_selector: Mapping[str, str] = field(default_factory=dict)
    creator: str = ""

    @property
    def is_ready(self) -> bool:
        return all(name in self.resources and self.resources[name].nanos for name in ("cpu", "memory"))


class Peering:
    """One consumer, with one offloaded namespace on the provider, and resource enforcement on."""

    def __init__(self, api: ApiServer, peer: str = "rome", namespace: str = "") -> None:
        self.api, self.peer, self.namespace = api, peer, namespace or f"jobs-{peer}"
        self.pods = f"{NAMESPACES}/{self.namespace}/pods"
        self._shadows: dict[str, tuple[str, Counter[str]]] = {}
        """Each ShadowPod's virtual node and request, by name."""
        metadata = {"name": self.namespace, "labels": {"liqo.io/remote-cluster-id": peer}}
        api.send("POST", NAMESPACES, {"metadata": metadata})

    def node_from_offer(self, offer: Offer, pool: str) -> VirtualNode:
        """Liqo 0.10."""
        found = next(each for each in offer.pools if pool == (each.name or each.prefix))
        name = found.name or f"{found.prefix or 'liqo'}-{self.peer}"
        return VirtualNode(name, found.resources, "virtualkubelet.liqo.io")

    def node_from_slice(self, name: str) -> VirtualNode:
        """Liqo 1.x."""
        status = self.api.call("GET", slice_path(name))["status"]
        resources = {key: Quantity.parse(text) for key, text in status.get("resources", {}).items()}
        creator = f"{name}-{hashlib.sha256(self.peer.encode()).digest()[:6].hex()}"
        return VirtualNode(name, resources, "offloading.liqo.io", status.get("nodeSelector", {}), creator)

    def offload(self, pod: Object, node: VirtualNode) -> Object:
        """As an honest consumer would. Gives the provider's pod."""
        if not node.is_ready:
            raise NotOffloadedError(f"{node.name} is NotReady")
        shadow = self.shadow_of(pod, node)
        wanted = _quota_used(shadow["spec"])
        used = sum((request for on, request in self._shadows.values() if on == node.name), wanted)
        for name, amount in used.items():
            if name not in node.resources or amount > node.resources[name].value:
                raise NotOffloadedError(f"the quota of {node.name} has too little {name}")
        if not (reply := self.create(shadow)).ok:
            raise RuntimeError(reply.json()["message"])
        self._shadows[pod["metadata"]["name"]] = (node.name, wanted)
        return dict(reply.json())

    def shadow_of(self, pod: Object, node: VirtualNode) -> Object:
        spec = {key: value for key, value in pod["spec"].items() if key in _CARRIED}
        spec["tolerations"] = [
            each for each in spec.get("tolerations", ()) if each.get("key") != _VIRTUAL_TAINT
        ]
        labels = {f"{node.label_domain}/origin": self.peer, f"{node.label_domain}/nodename": node.name}
        labels |= {"liqo.io/creator-user": node.creator} if node.creator else {}
        metadata = {"name": pod["metadata"]["name"], "labels": pod["metadata"].get("labels", {}) | labels}
        return {"metadata": metadata, "spec": spec | {"nodeSelector": dict(node.node_selector)}}

    def create(self, shadow: Object) -> requests.Response:
        """The provider copies a ShadowPod's spec whole, whatever a dishonest consumer put there."""
        return self.api.send("POST", self.pods, shadow)


def _quota_used(spec: Object) -> Counter[str]:
    """Liqo sums the containers, and takes the largest init container if that is more."""

    def request_of(container: Object) -> Counter[str]:
        written: Mapping[str, str] = container.get("resources", {}).get("requests", {})
        if not {"cpu", "memory"} <= written.keys():
            raise NotOffloadedError(f"{container['name']} has no CPU or memory request")
        amounts: dict[str, Fraction] = {name: Quantity.parse(text).value for name, text in written.items()}
        return Counter(amounts)

    total = sum(map(request_of, spec["containers"]), Counter({"pods": 1}))
    for container in spec.get("initContainers", ()):
        total |= request_of(container)
    return total
