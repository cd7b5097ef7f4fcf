"""The `agent-check` command."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click

from resourcereader.model.text import os_reason, printable
from resourcereader_agent.commands.host_options import host_options
from resourcereader_agent.executor import table
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.table import Target
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.kubelet import read_cpu_manager
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.network import default_devices, ways_of, why_not_permitted
from resourcereader_agent.host.procfs import Procfs
from resourcereader_agent.host.reach import CHECK_THE_ROOTS, why_out_of_reach
from resourcereader_agent.host.resctrl import NoResctrlError, read_hardware
from resourcereader_agent.host.stall_files import why_no_stalls
from resourcereader_agent.host.topology import read_topology
from resourcereader_clients.commands.options import output_option
from resourcereader_clients.commands.views.output import new_table, print_data, print_rich

# Each feature's files, and what a kernel needs to have them.
_CGROUP_FEATURES = {
    "CPU suppress by quota": ((table.QUOTA,), "CFS bandwidth control"),
    "CPU suppress by cpuset": ((table.CPUSET,), "the cpuset controller"),
    "batch limits": ((table.SHARES, table.QUOTA, table.MEMORY_LIMIT), "the cpu and memory controllers"),
    "CPU priority": ((table.IDLE,), "Linux 5.15; the least weight is used instead"),
    "CPU burst": ((table.BURST,), "Linux 5.14"),
    "memory QoS": ((table.MEMORY_MIN, table.MEMORY_LOW, table.MEMORY_HIGH), "cgroup v2"),
    "group identity": ((table.GROUP_IDENTITY,), "Anolis' patches"),
    "memory watermarks": (("memory.wmark_ratio",), "Anolis' patches"),
    "QoS levels": ((table.CPU_LEVEL, table.MEMORY_LEVEL), "openEuler's patches"),
}
_NO_GROUP = f"there is no kubepods cgroup; {CHECK_THE_ROOTS}"
_POD_FOLDER = re.compile(r"[/-]pod[^/]+$")
_RUNTIMES = {"cri-containerd-": "containerd", "crio-": "CRI-O", "docker-": "Docker"}


class Finding(NamedTuple):
    feature: str
    why_not: str = ""


@click.command("agent-check")
@host_options
@output_option
def agent_check(host: Host, output: str) -> None:
    """Show what this node's kernel and runtime support, and why not. It changes nothing."""
    files = KernelFiles(host.root, Cgroups(host.root, host.kube_cgroup_root), dry_run=True)
    facts, findings = _facts(host, files.cgroups), list(_findings(host, files))
    if output != "table":
        features = [{"name": name, "supported": not why, "reason": why} for name, why in findings]
        print_data({**facts, "features": features}, output)
        return
    shown = new_table("FEATURE", "SUPPORTED", "WHY NOT", figures=0)
    for feature, why_not in findings:
        shown.add_row(feature, "no" if why_not else "yes", printable(why_not))
    print_rich(", ".join(f"{name}: {fact}" for name, fact in facts.items()), "", shown)


def _facts(host: Host, cgroups: Cgroups) -> dict[str, str]:
    kubepods = cgroups.group_folder("Guaranteed")
    leaves = [folder.rpartition("/")[2] for folder in cgroups.below("cpu", kubepods)] if kubepods else []
    runtimes = {name for prefix, name in _RUNTIMES.items() if any(leaf.startswith(prefix) for leaf in leaves)}
    return {
        "cgroups": "v2" if cgroups.is_v2 else "v1",
        "driver": "unknown" if not kubepods else "systemd" if kubepods.endswith(".slice") else "cgroupfs",
        "runtime": " and ".join(sorted(runtimes)) or "not named in the cgroups",
        "cpuManager": "static" if read_cpu_manager(host.kubelet_path).static else "none",
    }


def _findings(host: Host, files: KernelFiles) -> Iterator[Finding]:
    procfs, group = Procfs(host.root), files.cgroups.group_folder("BestEffort")
    yield Finding(
        "lending and eviction",
        _why_unreadable(lambda: (procfs.cpu_time(), procfs.memory_bytes()))
        or why_out_of_reach(files.cgroups, _pod_folders(files.cgroups))
        or Journal(host.state_dir, host.root).why_unusable(),
    )
    yield Finding("CPU topology", _why_unreadable(lambda: read_topology(host.root)))
    yield Finding("resctrl", _why_unreadable(lambda: read_hardware(host.root)))
    for feature, (names, needs) in _CGROUP_FEATURES.items():
        if group is None:
            yield Finding(feature, _NO_GROUP)
        else:
            yield Finding(feature, _why_unwritable(files, [Target(name, group) for name in names], needs))
    sysctls = [Target("min_free_kbytes", ""), Target("watermark_scale_factor", "")]
    yield Finding("system config", _why_unwritable(files, sysctls, "Linux 4.6"))
    yield Finding("scheduler features", _why_unwritable(files, [Target(table.SCHED_FEATURE, "")], "debugfs"))
    yield Finding("CPU manager state", read_cpu_manager(host.kubelet_path).flaw)
    yield Finding("journal", Journal(host.state_dir, host.root).why_unusable())
    yield Finding("network QoS", why_not_permitted() or _why_link_is_taken(files))
    if group is None:
        yield from (Finding(feature, _NO_GROUP) for feature in ("block I/O QoS", "owner stalls"))
    else:
        throttle = Target(table.READ_BPS, table.on_disk(group, ""))
        yield Finding("block I/O QoS", _why_unwritable(files, [throttle], "the io controller"))
        yield Finding("owner stalls", why_no_stalls(files.cgroups, group))


def _why_link_is_taken(files: KernelFiles) -> str:
    for way in ways_of(default_devices()):
        try:
            files.qdiscs.check_free(way)
        except OSError as error:
            return f"{way.device} {way.direction}: {os_reason(error)}"
    return ""


def _pod_folders(cgroups: Cgroups) -> list[str]:
    kubepods = cgroups.group_folder("Guaranteed")
    below = cgroups.below("memory", kubepods) if kubepods else []
    return [folder for folder in below if _POD_FOLDER.search(folder)]


def _why_unreadable(read: Callable[[], object]) -> str:
    try:
        read()
    except OSError as error:
        return f"{error.filename}: {os_reason(error)}"
    except (ValueError, NoResctrlError) as error:
        return str(error)
    return ""


def _why_unwritable(files: KernelFiles, targets: list[Target], needs: str) -> str:
    for target in targets:
        path = Path(files.path(target))
        if not files.has(target):
            return f"no {path.name}, which needs {needs}"
        if not os.access(path, os.W_OK):
            return f"{path} is not writable"
    return ""
