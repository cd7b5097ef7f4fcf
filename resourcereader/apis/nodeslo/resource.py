"""NodeSLO objects in the API server, and their CustomResourceDefinition."""

from dataclasses import dataclass
from typing import Any

import msgspec

from resourcereader.apis.nodeslo.spec import EXTENSIONS, SloSpec
from resourcereader.documents.nesting import without_deep_parts
from resourcereader.documents.typed.schema import schema_of
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.objects.metadata import Stored

GROUP = "slo.koordinator.sh"
VERSION = "v1alpha1"
PATH = f"/apis/{GROUP}/{VERSION}/nodeslos"


@dataclass(frozen=True, slots=True)
class NodeSlo:
    key: str
    uid: str
    version: str
    encoded_spec: bytes
    """A fifth of the memory of the decoded one."""

    def spec(self) -> dict[str, Any]:
        return msgspec.json.decode(self.encoded_spec, type=dict[str, Any])


class _StoredSlo(Stored, frozen=True):
    spec: Any = None


def node_slo(raw: bytes) -> NodeSlo:
    stored = msgspec.json.decode(raw, type=_StoredSlo)
    metadata, spec = stored.metadata, stored.spec if isinstance(stored.spec, dict) else {}
    # `extensions` is free-form, and merging or freezing it recurses.
    encoded = without_deep_parts(msgspec.json.encode(spec))
    return NodeSlo(metadata.name, metadata.uid, metadata.resource_version, encoded)


NODE_SLOS = Kind(
    path=PATH,
    from_json=node_slo,
    if_missing=(
        f"the CRD nodeslos.{GROUP} is not installed; "
        "install it with `resourcereader slo-controller --print-crd | kubectl apply -f -`"
    ),
)


def definition() -> dict[str, Any]:
    spec = schema_of(SloSpec, for_api_server=True)
    spec["properties"][EXTENSIONS] = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    schema = {
        "type": "object",
        "description": "How the node of the same name protects its pods from one another.",
        "properties": {"spec": spec, "status": {"type": "object"}},
    }
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"nodeslos.{GROUP}"},
        "spec": {
            "group": GROUP,
            "scope": "Cluster",
            "names": {
                "kind": "NodeSLO",
                "listKind": "NodeSLOList",
                "plural": "nodeslos",
                "singular": "nodeslo",
            },
            "versions": [version],
        },
    }
