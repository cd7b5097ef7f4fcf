"""Helm, with our chart."""

import json
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

import yaml

from lab.cluster import Cluster, Object
from lab.objects import pod
from lab.programs import program

CHART = Path(__file__).resolve().parent.parent / "deploy"
NAMESPACE = "resourcereader"
OURS = f"/api/v1/namespaces/{NAMESPACE}"


class Helm:
    def __init__(self, folder: Path, kubeconfig: Path | None = None) -> None:
        self._folder = folder
        homes = {f"HELM_{kind}_HOME": str(folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")}
        self._environment = os.environ | homes | {"KUBECONFIG": str(kubeconfig or os.devnull)}

    def __call__(self, *arguments: object, values: Object | None = None) -> str:
        command = [program("helm"), *map(str, arguments), "--namespace", NAMESPACE]
        if values:
            (self._folder / "values.json").write_text(json.dumps(values))
            command += ["--values", str(self._folder / "values.json")]
        result = subprocess.run(command, env=self._environment, capture_output=True, text=True, timeout=600)
        if result.returncode:
            raise RuntimeError(f"helm {arguments[0]}: {result.stdout}{result.stderr}")
        return result.stdout

    def install(self, values: Object | None = None, *flags: str) -> None:
        self("upgrade", "--install", "resourcereader", CHART, "--create-namespace", *flags, values=values)

    def rendered(self, values: Object | None = None, *, hooks: bool = False) -> list[Object]:
        text = self("template", "resourcereader", CHART, f"--no-hooks={not hooks}", values=values)
        return [each for each in yaml.safe_load_all(text) if each]


def token_of(cluster: Cluster, account: str, *, audiences: Sequence[str] = ()) -> str:
    """As the kubelet would project it into one of the chart's pods on the node `a`."""
    made = pod(account, serviceAccountName=account)
    cluster.api.send("POST", f"{OURS}/pods", made | {"metadata": {"name": account}})
    return cluster.api.projected_token(f"{OURS}/serviceaccounts/{account}", account, audiences)
