"""CustomResourceDefinitions. With `LAB_CRDS=folder`, one of the same name from there is used instead."""

import os
from pathlib import Path

import yaml

from lab.cluster import ApiServer, Object
from lab.processes import wait_for

DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NODE_SLO_CRD = Path(__file__).resolve().parent.parent / "deploy/files/nodeslos.yaml"
NODE_SLOS = "/apis/slo.koordinator.sh/v1alpha1/nodeslos"


def install_node_slo_crd(api: ApiServer) -> None:
    install_crd(api, yaml.safe_load(NODE_SLO_CRD.read_text()))


def put_node_slo(api: ApiServer, name: str, spec: Object) -> None:
    if (found := api.send("GET", f"{NODE_SLOS}/{name}")).ok:
        api.call("PUT", f"{NODE_SLOS}/{name}", found.json() | {"spec": spec})
    else:
        header = {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeSLO", "metadata": {"name": name}}
        api.call("POST", NODE_SLOS, header | {"spec": spec})


def install_crd(api: ApiServer, definition: Object) -> None:
    spec = definition["spec"]
    path = f"/apis/{spec['group']}/{spec['versions'][0]['name']}/{spec['names']['plural']}"
    if not api.send("GET", path).ok:
        api.call("POST", DEFINITIONS, _replacement(definition))
        wait_for(lambda: api.send("GET", path).ok)


def remove_crd(api: ApiServer, name: str) -> None:
    api.send("DELETE", f"{DEFINITIONS}/{name}")
    wait_for(lambda: not api.send("GET", f"{DEFINITIONS}/{name}").ok)


def _replacement(ours: Object) -> Object:
    files = Path(os.environ["LAB_CRDS"]).glob("*.yaml") if "LAB_CRDS" in os.environ else ()
    theirs = (yaml.safe_load(file.read_text()) for file in files)
    return next((each for each in theirs if each["metadata"]["name"] == ours["metadata"]["name"]), ours)
