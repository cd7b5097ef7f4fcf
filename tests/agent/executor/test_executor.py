"""The executor and its journal, on plain files."""

import json
import logging
import os
import shutil

import pytest

from lab.host_files import write_files
from resourcereader import InputError, UnavailableError
from resourcereader_agent import Owner, Update
from resourcereader_agent.executor.executor import Executor
from resourcereader_agent.executor.journal import Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.executor.writer import Writer
from resourcereader_agent.host.cgroups import Cgroups
from tests.support.helpers import one_message, run_cli
from tests.support.qos import V2_FILES

# As the first release with a journal wrote it.
VERSION_1 = (
    '{"version":1,"boot":""}\n'
    '[{"file":"cpu.cfs_quota_us","folder":"g","entry":{"strategy":"s","owner":"node","original":"max 100000",'
    '"written":["5000 100000"]}}]\n'
    '[{"file":"memory.min","folder":"g","entry":null}]\n'
)


class Rig:
    def __init__(self, folder):
        self.root, self.state, self.now = folder / "host", folder / "state", 0
        self.cgroup = self.root / "sys/fs/cgroup/g"
        write_files(self.cgroup, V2_FILES | {"../cgroup.controllers": ""})
        self.unsupported = {}
        self.start()

    def start(self, **options):
        files, journal = KernelFiles(self.root, Cgroups(self.root), **options), Journal(self.state, self.root)
        self.executor = Executor(
            files, journal, clock=lambda: self.now, on_unsupported=self.unsupported.setdefault
        )
        self.writer = Writer(self.executor, "s")

    def crash(self):
        self.executor.journal.close()

    def restore(self, *flags):
        return run_cli("agent-restore", "--host-root", self.root, "--state-dir", self.state, *flags)

    def __getitem__(self, file):
        return (self.cgroup / file).read_text().strip()

    def __setitem__(self, file, text):
        (self.cgroup / file).write_text(text)


@pytest.fixture
def rig(tmp_path):
    made = Rig(tmp_path)
    yield made
    made.crash()


def quota(value, folder="g"):
    return Update(Owner("pod", "default/p"), "cpu.cfs_quota_us", folder, value, "a test says so")


def test_a_write_is_logged_with_its_owner_and_reason_and_not_repeated(rig, caplog):
    caplog.set_level(logging.INFO)
    for _ in range(2):
        rig.writer.update(quota(5000))
    assert caplog.messages == ["s: pod default/p: cpu.cfs_quota_us max 100000 -> 5000 100000: a test says so"]


def test_drift_is_repaired_at_once_if_direct_and_within_a_minute_if_cached(rig):
    rig.writer.update(quota(5000))
    rig["cpu.max"] = "max 100000"
    rig.writer.update(quota(5000), cached=True)
    assert rig["cpu.max"] == "max 100000"
    rig.now = 55
    rig.writer.update_batch([quota(5000)])
    assert rig["cpu.max"] == "5000 100000"
    rig["cpu.max"] = "max 100000"
    rig.writer.update(quota(5000))
    assert rig["cpu.max"] == "5000 100000"


def test_a_quota_keeps_its_cgroups_period_and_the_kernels_floor(rig):
    rig["cpu.max"] = "max 10000"
    for asked, written in ((50_000, "5000 10000"), (100, "1000 10000")):
        rig.writer.update(quota(asked))
        assert rig["cpu.max"] == written


@pytest.mark.parametrize("repaired", [False, True])
def test_what_somebody_else_wrote_last_is_what_stays(rig, repaired):
    rig.writer.update(quota(5000))
    rig["cpu.max"] = "7000 100000"
    if repaired:
        rig.writer.update(quota(5000))
    rig.writer.reconcile([])
    assert (rig["cpu.max"], dict(rig.executor.journal.entries)) == ("7000 100000", {})


def test_a_file_has_one_strategy(rig):
    other = Writer(rig.executor, "other")
    rig.writer.update(quota(5000))
    other.update(quota(9000))
    other.reconcile([])
    assert rig["cpu.max"] == "5000 100000"
    other.reconcile([quota(9000)], seize=True)
    rig.writer.reconcile([])
    assert rig["cpu.max"] == "9000 100000"
    other.reconcile([])
    assert rig["cpu.max"] == "max 100000"


def test_a_vanished_cgroup_is_no_error_and_a_missing_file_is_unsupported(rig):
    (rig.cgroup / "cpu.idle").unlink()
    rig.writer.update_batch([quota(5000), quota(5000, "gone"), quota(1)._replace(file="cpu.idle")])
    shutil.rmtree(rig.cgroup)
    rig.writer.reconcile([])
    assert list(rig.unsupported) == ["cpu.idle"]
    assert not rig.executor.failures
    assert not rig.executor.journal.entries


@pytest.mark.parametrize("folder", ["../../../outside", "g/../../../../outside", "/outside", "", "link"])
def test_no_path_leaves_its_root(rig, folder):
    write_files(rig.root / "outside", V2_FILES)
    write_files(rig.cgroup.parent, V2_FILES)
    (rig.cgroup.parent / "link").symlink_to(rig.root / "outside")
    rig.writer.update_batch([quota(5000, folder), quota(6000)])
    assert (rig.root / "outside/cpu.max").read_text() == rig["../cpu.max"] == "max 100000"
    assert (rig["cpu.max"], rig.executor.failures["s"]) == ("6000 100000", 1)
    with pytest.raises(InputError, match="does not write"):
        rig.executor.files.path(("cgroup.procs", "g"))


def test_a_restarted_agent_still_knows_the_original(rig):
    for value in range(2000, 6000):
        rig.writer.update(quota(value))
    assert (rig.state / "journal.jsonl").stat().st_size < 300 << 10
    rig.crash()
    rig.start()
    rig.writer.update(quota(9000))
    rig.writer.reconcile([])
    assert rig["cpu.max"] == "max 100000"


def test_a_crash_at_any_write_can_be_undone(rig, monkeypatch):
    class Killed(BaseException):
        pass

    def write_then_die(target, text):
        KernelFiles.write(rig.executor.files, target, text)
        raise Killed

    for value in (5000, 4000):
        monkeypatch.setattr(rig.executor.files, "write", write_then_die)
        with pytest.raises(Killed):
            rig.writer.update(quota(value))
        rig.crash()
        rig.start()
    with (rig.state / "journal.jsonl").open("a") as journal:
        journal.write('[{"file":"cpu.cfs')
    assert rig.restore("--dry-run").stdout == "Would restore with 1 writes.\n"
    assert rig["cpu.max"] == "4000 100000"
    assert rig.restore().returncode == 0
    assert rig["cpu.max"] == "max 100000"
    assert "Nothing to restore" in rig.restore().stdout


def test_a_journal_of_format_1_opens(rig):
    write_files(rig.state, {"journal.jsonl": VERSION_1})
    rig["cpu.max"] = "5000 100000"
    rig.writer.reconcile([])
    assert rig["cpu.max"] == "max 100000"


def test_a_journal_from_before_a_reboot_is_not_applied(rig):
    write_files(rig.root, {"proc/sys/kernel/random/boot_id": "now"})
    write_files(rig.state, {"journal.jsonl": VERSION_1.replace('"boot":""', '"boot":"then"')})
    rig["cpu.max"] = "5000 100000"
    assert "Nothing to restore" in rig.restore().stdout


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "line 1: is damaged"),
        (VERSION_1[:60], "line 2: is damaged"),
        (VERSION_1.replace("null", "nul"), "line 3: is damaged"),
        (VERSION_1.replace("memory.min", "cgroup.procs"), "unknown file"),
        (json.dumps({"version": 2}), "format version 2"),
    ],
)
def test_a_journal_that_cannot_be_read_stops_all_writing_and_is_kept(rig, text, complaint):
    write_files(rig.state, {"journal.jsonl": text})
    with pytest.raises(UnavailableError, match=complaint):
        rig.writer.update(quota(5000))
    assert complaint in one_message(rig.restore())
    assert ((rig.state / "journal.jsonl").read_text(), rig["cpu.max"]) == (text, "max 100000")


def test_restoring_beside_a_running_agent_is_refused(rig):
    rig.writer.update(quota(5000))
    assert "in use by a running agent" in one_message(rig.restore())


def test_with_a_full_disk_only_files_that_are_on_record_are_written(rig):
    rig.writer.update(quota(5000))
    (rig.state / "journal.jsonl").unlink()
    (rig.state / "journal.new").mkdir()
    wanted = [quota(4000), quota(4096)._replace(file="memory.min")]
    rig.writer.reconcile(wanted)
    assert (rig["cpu.max"], rig["memory.min"]) == ("4000 100000", "0")
    (rig.state / "journal.new").rmdir()
    rig.writer.reconcile(wanted)
    assert rig["memory.min"] == "4096"
    rig.crash()
    assert rig.restore().returncode == 0
    assert (rig["cpu.max"], rig["memory.min"]) == ("max 100000", "0")


def test_a_journal_with_no_header_is_refused_unless_it_is_older_than_this_boot(tmp_path):
    path = tmp_path / "journal.jsonl"
    path.write_bytes(b"")
    assert "is damaged" in Journal(tmp_path, tmp_path).why_unusable()
    os.utime(path, (1, 1))
    assert Journal(tmp_path, tmp_path).why_unusable() == ""
