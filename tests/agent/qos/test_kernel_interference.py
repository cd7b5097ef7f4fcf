"""Disk limits and owners' stalls on the real kernel. `make test-cgroup-v2` boots one with v2."""

import asyncio
import os
from pathlib import Path

import pytest

from lab.cgroups import folder_of
from lab.lending import OPT_IN, batch, running_pod
from tests.support.helpers import eventually, run_cli
from tests.support.kernel_node import (
    MIB,
    agent_on,
    differences,
)
from tests.support.qos import BE, BEST_EFFORT, qos

pytestmark = pytest.mark.kernel


async def test_disk_limits_are_written_and_restored_by_the_command_from_a_journal_of_their_own(
    tree, tmp_path
):
    disk = next(each for each in sorted(Path("/sys/block").iterdir()) if int((each / "size").read_text()))
    number, hog = (disk / "dev").read_text().strip(), running_pod("hog", batch(100), labels=BE)
    limits = {"readBPS": 10 * MIB, "writeIOPS": 50}
    path, wanted = (
        (tree.path(BEST_EFFORT, "io.max"), f"{number} rbps={10 * MIB} wbps=max riops=max wiops=50\n")
        if tree.is_v2
        else (tree.path(folder_of(hog, 0), "blkio.throttle.read_bps_device"), f"{number} {10 * MIB}\n")
    )
    async with agent_on(tree, tmp_path, hog, restores=False) as on:
        before = tree.settings()
        on.set_slo(qos("blkioQOS", beClass={"blocks": [{"name": f"/dev/{disk.name}", "ioCfg": limits}]}))
        await on.reaches(path.read_text, wanted)
    assert "blkio" in (tmp_path / "state/journal-io.jsonl").read_text()
    assert "blkio" not in (tmp_path / "state/journal.jsonl").read_text()
    done = run_cli(
        "agent-restore", "--host-root", str(tree.host_root), "--state-dir", str(tmp_path / "state")
    )
    assert done.returncode == 0, done.stderr
    assert differences(before, tree.settings()) == {}


# Reads its 96 MiB again and again, through the page cache.
_READER = """
disk = open(os.environ["LAB_SCRATCH_DISK"], "rb", buffering=0)
print("loaded", flush=True)
while True:
    disk.seek(0)
    for _ in range(96):
        disk.read(1 << 20)
    time.sleep(0.05)
"""


@pytest.mark.parametrize("cause", ["a borrower", "its own limit"])
async def test_an_owner_that_thrashes_under_the_watermarks_costs_only_a_borrower_that_is_the_cause(
    tree, tmp_path, cause
):
    owner, hog = running_pod("owner", {"cpu": "1"}, limits=False), running_pod("hog", batch(100), labels=BE)
    async with agent_on(tree, tmp_path, owner, hog, restores=False, owner_stall_limit=10) as on:
        on.set_node(OPT_IN)
        machine, outcomes = on.agent.machine, on.agent.evictor.outcomes
        if not tree.is_v2:
            await eventually(lambda: "cgroup v2" in on.agent.qos.context.unsupported.get("owner stalls", ""))
            return
        if "LAB_SCRATCH_DISK" not in os.environ:
            pytest.skip("it reads the virtual machine's empty disk")
        folder, mib = ("kubepods", 256) if cause == "a borrower" else (folder_of(owner, 0), 48)
        tree.path(folder, "memory.max").write_text(str(mib * MIB))
        await asyncio.to_thread(tree.run, owner, script=_READER)
        await asyncio.to_thread(tree.run, hog, mib=200)
        await eventually(lambda: on.agent.stalls.worst.get("memory", 0) > 0.1, seconds=60)
        began = (clock := asyncio.get_running_loop().time)()
        if cause == "a borrower":
            await eventually(lambda: machine.is_withdrawn, seconds=60)
            withdrawn = clock()
            await eventually(lambda: outcomes["evicted"] == 1, seconds=60)
            print(f"withdrawn after {withdrawn - began:.1f} s, evicted after {clock() - began:.1f} s")
        else:
            await asyncio.sleep(20)
            assert (machine.is_withdrawn, outcomes["evicted"]) == (False, 0)
        assert not machine.pressure.pressed
