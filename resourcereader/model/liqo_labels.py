"""The labels by which Liqo, and we, say whose a pod is and what it runs on."""

from collections.abc import Mapping

NODE_TYPE_LABEL, VIRTUAL_NODE = "liqo.io/type", "virtual-node"
ORIGIN_LABELS = ("offloading.liqo.io/origin", "virtualkubelet.liqo.io/origin")
"""Of Liqo 1.x and of 0.10, as are the next."""
VIRTUAL_NODE_LABELS = ("offloading.liqo.io/nodename", "virtualkubelet.liqo.io/nodename")
PEER_LABEL = "liqo.io/remote-cluster-id"
"""On a namespace, where only the provider can write it."""
TENANT_LABEL = "liqo.io/tenant-namespace"
CREATOR_LABEL = "liqo.io/creator-user"
TICKET_ANNOTATION = "resourcereader.io/admitted"
"""Under `enforce`: the pool that the webhook counted the pod in, a slash, and a random id."""
CAPACITY_LABEL, IDLE, ALLOWED = "resourcereader.io/capacity", "idle", "allowed"


def origin_of(labels: Mapping[str, str]) -> str:
    """Each Liqo checks only its own label, so a pod whose two labels differ is believed for neither."""
    new, old = labels.get(ORIGIN_LABELS[0]), labels.get(ORIGIN_LABELS[1])
    return "" if new and old and new != old else new or old or ""
