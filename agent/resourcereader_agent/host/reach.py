"""Whether the node's pods are where the agent can limit them."""

import os
from collections.abc import Iterable

from resourcereader_agent.host.cgroups import Cgroups

CHECK_THE_ROOTS = "check --host-root and --kube-cgroup-root"
CHECK_THE_DRIVERS = "check that the kubelet and the container runtime use the same cgroup driver"


def why_out_of_reach(cgroups: Cgroups, running: Iterable[str], *, must_write: bool = True) -> str | None:
    """`running` has the folders of the pods that should hold processes."""
    if (kubepods := cgroups.group_folder("Guaranteed")) is None:
        return f"there is no kubepods cgroup; {CHECK_THE_ROOTS}"
    path = f"{cgroups.mount_of('memory')}/{kubepods}"
    if must_write and not os.access(path, os.W_OK):
        return f"{path} is not writable"
    empty = map(cgroups.is_empty, running)
    if next(empty, False) and all(empty):
        return f"containers run outside their pods' cgroups; {CHECK_THE_DRIVERS}"
    return None
