"""What the benchmarks of the agent's protection have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lab.cgroups import KubeletTree
from lab.cluster import Cluster
from lab.server import Daemon

CASES = ("alone", "unprotected", "under the agent")
BE = {"koordinator.sh/qosClass": "BE"}


@contextmanager
def agent_on(cluster: Cluster, tree: KubeletTree, folder: Path, *more: str) -> Iterator[Daemon]:
    flags = ("--node-name", "a", "--host-root", tree.host_root, "--state-dir", folder / "state", *more)
    with Daemon(folder, "agent", "--kubeconfig", cluster.kubeconfig, *flags) as agent:
        agent.wait_until_ready()
        yield agent
