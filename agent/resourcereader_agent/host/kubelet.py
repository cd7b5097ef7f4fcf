"""The kubelet's CPU manager state."""

from pathlib import Path
from typing import NamedTuple

import msgspec

from resourcereader.model.text import os_reason
from resourcereader_agent.model.cpu_lists import Cpus, parse_cpus


class CpuManager(NamedTuple):
    static: bool = False
    assigned: Cpus = frozenset()
    """The CPUs that containers have to themselves."""
    shared: Cpus = frozenset()
    """Those that all the others may use. Empty for any."""
    flaw: str = ""
    """Why the state cannot be read."""


class _State(msgspec.Struct, rename="camel"):
    policy_name: str
    default_cpu_set: str | None = None
    entries: dict[str, dict[str, str]] | None = None


def read_cpu_manager(kubelet_folder: Path) -> CpuManager:
    """With no state the policy is `none`. State that cannot be read is taken as static, which lends less."""
    path = kubelet_folder / "cpu_manager_state"
    try:
        state = msgspec.json.decode(path.read_bytes(), type=_State)
        assigned = ",".join(cpus for pod in (state.entries or {}).values() for cpus in pod.values())
        return CpuManager(
            state.policy_name != "none", parse_cpus(assigned), parse_cpus(state.default_cpu_set or "")
        )
    except (FileNotFoundError, NotADirectoryError):
        return CpuManager()
    except OSError as error:
        return CpuManager(static=True, flaw=f"{path}: {os_reason(error)}")
    except (ValueError, msgspec.DecodeError, RecursionError):
        return CpuManager(static=True, flaw=f"{path}: is damaged")
