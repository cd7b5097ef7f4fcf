"""A one-node cluster with the image loaded, and a shell to try the tutorial in. See `make lab`."""

import os
import signal
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from lab.cluster import Cluster
from lab.contained import NODE_NAME
from lab.helm import CHART
from lab.images import OUR_IMAGE
from lab.node import running_node
from lab.programs import program


def tutorial_environment(cluster: Cluster) -> dict[str, str]:
    repository, tag = OUR_IMAGE.split(":")
    programs = (Path(sys.executable).parent, Path(program("kubectl")).parent, os.environ["PATH"])
    return os.environ | {
        "KUBECONFIG": str(cluster.kubeconfig),
        "PATH": os.pathsep.join(map(str, programs)),
        "IMAGE": repository,
        "TAG": tag,
        "NODE": NODE_NAME,
        "KUBECACHEDIR": str(cluster.folder / "kubectl"),
        **{f"HELM_{kind}_HOME": str(cluster.folder / "helm") for kind in ("CACHE", "CONFIG", "DATA")},
    }


def main() -> None:
    with (
        TemporaryDirectory() as folder,
        Cluster(Path(folder), for_pods=True) as cluster,
        running_node(cluster),
    ):
        print("The lab cluster is up. Follow docs/tutorial.md here; `exit` removes the cluster.", flush=True)
        # Ctrl-C is for what runs in the shell.
        signal.signal(signal.SIGINT, lambda *_: None)
        shell = subprocess.run(
            ["bash", "--norc"], cwd=CHART.parent, env=tutorial_environment(cluster) | {"PS1": "lab$ "}
        )
    sys.exit(shell.returncode)


if __name__ == "__main__":
    main()
