"""The kubelet's CPU manager state."""

import json
from pathlib import Path


def pins_cpus(kubelet_folder: Path) -> bool:
    """With no state the policy is `none`. State that cannot be read is taken as pinning, which lends less."""
    try:
        return bool(json.loads((kubelet_folder / "cpu_manager_state").read_bytes())["policyName"] != "none")
    except (FileNotFoundError, NotADirectoryError):
        return False
    except (OSError, ValueError, LookupError, TypeError):
        return True
