"""What is kept open or remembered between rounds never hides a change."""

import os
from pathlib import Path

import pytest

from resourcereader_agent.host.open_file import KeptFiles
from resourcereader_agent.host.subfolders import Subfolders


@pytest.mark.kernel
def test_a_walk_sees_each_cgroup_come_and_go_even_when_their_number_stays(tree):
    root = tree.path("kubepods/besteffort", "cpu.stat").parent
    walker, expected = Subfolders(), set()
    steps = [("a", ""), ("a/x", ""), ("b", ""), ("a/y", "a/x"), ("c", "b"), ("c/z", ""), ("", "a/y")]
    for made, removed in steps:
        if made:
            (root / made).mkdir()
        if removed:
            (root / removed).rmdir()
        expected = (expected | {made}) - {removed, ""}
        found = walker.below(str(root.parent), root.name)
        assert sorted(found) == sorted(f"{root.name}/{each}" for each in expected)
    assert walker.below(str(root), "gone") == []


@pytest.mark.kernel
def test_a_kept_file_follows_its_cgroup_when_that_is_made_anew(tree):
    kept, folder = KeptFiles(), "kubepods/again"
    path = str(tree.path(folder, "cpu.max" if tree.is_v2 else "cpu.cfs_quota_us"))
    for quota in (5000, 7000):
        tree.remove(folder)
        tree.make_folder(folder)
        tree.set_quota(folder, quota)
        assert kept.read(path).split()[0] == str(quota)
    tree.remove(folder)
    assert kept.read(path) is None
    kept.close()


def test_a_file_is_closed_once_nobody_reads_it(tmp_path):
    def still_open():
        links = (Path("/proc/self/fd", each).resolve() for each in os.listdir("/proc/self/fd"))  # noqa: PTH208
        return {each.name for each in links if each.parent == tmp_path}

    kept = KeptFiles()
    for name in ("read", "left"):
        (tmp_path / name).write_text("1\n")
        assert kept.read(str(tmp_path / name)) == "1"
    kept.sweep()
    (tmp_path / "read").write_text("2\n")
    assert kept.read(str(tmp_path / "read")) == "2"
    kept.sweep()
    assert still_open() == {"read"}
    kept.close()
    assert still_open() == set()
