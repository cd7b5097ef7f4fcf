"""Where the node's files are."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class Host:
    root: Path
    kubelet_dir: str = "/var/lib/kubelet"
    kube_cgroup_root: str = ""
    state_dir: Path | None = None
    """With None, the journal ends with the process."""

    @property
    def kubelet_path(self) -> Path:
        return self.root / self.kubelet_dir.lstrip("/")
