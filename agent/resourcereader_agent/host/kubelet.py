"""The kubelet's CPU manager state."""

import json
from pathlib import Path
from typing import NamedTuple

from resourcereader.model.text import os_reason
from resourcereader_agent.host.cpu_lists import Cpus, parse_cpus


class CpuManager(NamedTuple):
    static: bool = False
    assigned: Cpus = frozenset()
    """The CPUs that containers have to themselves."""
    shared: Cpus = frozenset()
    """Those that all the others may use. Empty for any."""
    flaw: str = ""
    """Why the state cannot be read."""


def read_cpu_manager(kubelet_folder: Path) -> CpuManager:
    """With no state the policy is `none`. State that cannot be read is taken as static, which lends less."""
    path = kubelet_folder / "cpu_manager_state"
    try:
        state = json.loads(path.read_bytes())
        lists = [cpus for pod in (state.get("entries") or {}).values() for cpus in pod.values()]
        return CpuManager(
            state["policyName"] != "none",
            parse_cpus(",".join(lists)),
            parse_cpus(state.get("defaultCpuSet") or ""),
        )
    except (FileNotFoundError, NotADirectoryError):
        return CpuManager()
    except OSError as error:
        return CpuManager(static=True, flaw=f"{path}: {os_reason(error)}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return CpuManager(static=True, flaw=f"{path}: is damaged")
