"""Liqo's objects, under definitions that take any content, and the part that Liqo itself plays."""

from collections.abc import Mapping

from lab.cluster import ApiServer, Object
from lab.crds import install_crd

GROUP = "authentication.liqo.io"
API = f"/apis/{GROUP}/v1beta1"
AUTHENTICATED = {"type": "Authentication", "status": "Accepted", "reason": "ByLiqo"}


def install_liqo_crds(api: ApiServer) -> None:
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {
        "name": "v1beta1",
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "schema": schema,
    }
    for kind in ("ResourceSlice", "Tenant"):
        names = {"kind": kind, "plural": f"{kind.lower()}s"}
        spec = {"group": GROUP, "scope": "Namespaced", "names": names, "versions": [version]}
        install_crd(api, {"metadata": {"name": f"{names['plural']}.{GROUP}"}, "spec": spec})


def slice_path(name: str = "", namespace: str = "default") -> str:
    return f"{API}/namespaces/{namespace}/resourceslices/{name}".rstrip("/")


def create_slice(
    api: ApiServer,
    name: str,
    resources: Mapping[str, object] | None,
    *,
    peer: str = "rome",
    class_name: str = "exact",
    annotations: Mapping[str, str] | None = None,
    replicated: bool = True,
    status: Object | None = None,
    namespace: str = "default",
) -> None:
    """Authenticated, unless another status is given."""
    labels = {"liqo.io/originID": peer, "liqo.io/replicated": "true"} if replicated else {}
    metadata = {"name": name, "labels": labels, "annotations": annotations or {}}
    spec = {"class": class_name, "consumerClusterID": peer, "resources": resources or {}}
    header = {"apiVersion": f"{GROUP}/v1beta1", "kind": "ResourceSlice"}
    api.call("POST", slice_path("", namespace), header | {"metadata": metadata, "spec": spec})
    authenticated = {"conditions": [AUTHENTICATED], "authParams": {"apiServer": "https://provider"}}
    api.call(
        "PATCH",
        f"{slice_path(name, namespace)}/status",
        {"status": authenticated if status is None else status},
    )


def put_tenant(api: ApiServer, peer: str, condition: str) -> None:
    path, spec = f"{API}/namespaces/default/tenants", {"clusterID": peer, "tenantCondition": condition}
    header = {"apiVersion": f"{GROUP}/v1beta1", "kind": "Tenant", "metadata": {"name": peer}}
    if not api.send("POST", path, header | {"spec": spec}).ok:
        api.call("PATCH", f"{path}/{peer}", {"spec": spec})
