"""What is kept of a namespace: whose it is, whether its pods may borrow, and its labels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored
from resourcereader.model.liqo_labels import CAPACITY_LABEL, PEER_LABEL, TENANT_LABEL


@dataclass(frozen=True, slots=True)
class Namespace:
    key: str
    uid: str = ""
    peer: str = ""
    capacity: str = ""
    is_tenants: bool = False
    """Liqo's own parts for that peer run here, such as its gateway."""
    labels: Mapping[str, str] = field(default_factory=dict)

    def is_of_another(self, peer: str) -> bool:
        return self.peer not in ("", peer)


def namespace_of(item: object) -> Namespace:
    metadata = msgspec.convert(item, Stored).metadata
    labels = metadata.labels
    return Namespace(
        metadata.name,
        metadata.uid,
        labels.get(PEER_LABEL, ""),
        labels.get(CAPACITY_LABEL, ""),
        labels.get(TENANT_LABEL) == "true",
        labels,
    )


NAMESPACES = Kind(path="/api/v1/namespaces", from_json=lambda raw: namespace_of(msgspec.json.decode(raw)))
