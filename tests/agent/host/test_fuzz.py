"""The kernel's files, the kubelet's and the journal fail only in the way that their readers document."""

import json
from contextlib import closing, suppress

import pytest
from hypothesis import strategies as st

from lab.host_files import HOST_WIDE, write_files
from resourcereader.model.errors import UnavailableError
from resourcereader_agent.executor import formats
from resourcereader_agent.executor.journal import FILE_NAME, Journal
from resourcereader_agent.host.cgroups import V1, V2, Cgroups
from resourcereader_agent.host.kubelet import read_cpu_manager
from resourcereader_agent.host.procfs import Procfs
from resourcereader_agent.host.resctrl import NoResctrlError, read_hardware
from resourcereader_agent.host.topology import read_topology
from resourcereader_agent.model.cpu_lists import format_cpus, parse_cpus
from tests.support.mutations import damaged_bytes, damaged_json, fuzz

CPUS = "sys/devices/system/cpu"
FILES = {
    **HOST_WIDE,
    "proc/stat": "cpu  10 0 5 100 1 0 0 0 0 0\ncpu0 1\ncpu1 1\n",
    "proc/meminfo": "MemTotal: 900 kB\nMemFree: 1 kB\nMemAvailable: 500 kB\nHugetlb: 8 kB\n",
    f"{CPUS}/online": "0-1\n",
    f"{CPUS}/cpu0/topology/core_id": "0\n",
    "sys/devices/system/node/node0/cpulist": "0,1\n",
    "sys/fs/cgroup/cgroup.controllers": "cpu memory\n",
    "sys/fs/cgroup/p/cpu.stat": "usage_usec 5\nnr_throttled 2\n",
    "sys/fs/cgroup/p/cgroup.threads": "0\n12\n",
    "sys/fs/cgroup/p/cpuset.cpus": "0-1\n",
}


def read_procfs(root):
    with closing(Procfs(root)) as procfs:
        return procfs.cpu_time(), procfs.memory_bytes()


def read_cgroup(root):
    cgroups = Cgroups(root)
    return cgroups.threads("p"), cgroups.throttled_periods("p"), cgroups.effective_cpus("p")


READERS = {
    read_procfs: ("proc/stat", "proc/meminfo"),
    read_topology: "sys/devices",
    read_hardware: ("proc/cpuinfo", "sys/fs/resctrl"),
    read_cgroup: "sys/fs/cgroup/p",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    folder = tmp_path_factory.mktemp("host")
    write_files(folder, FILES)
    for read in READERS:
        read(folder)
    return folder


@pytest.mark.parametrize("read", READERS)
@fuzz(data=st.data())
def test_a_damaged_kernel_file_does_not_spoil_the_reading_after_it(root, read, data):
    name, sound = (
        data.draw(st.sampled_from([name for name in FILES if name.startswith(READERS[read])])),
        read(root),
    )
    (root / name).write_bytes(data.draw(damaged_bytes(FILES[name].encode())))
    try:
        with suppress(ValueError, NoResctrlError):
            assert type(read(root)) is type(sound)
    finally:
        (root / name).write_text(FILES[name])
    assert read(root) == sound


@fuzz(content=damaged_bytes(b"usage_usec 1\ntotal_rss 2\nanon 3\nshmem 4\n"))
def test_a_counter_is_not_changed_by_keys_that_only_resemble_its_own(content):
    lookalikes = b"inactive_anon 9\nanon_thp 9\nshmem_thp 9\ntotal_rss_huge 9\ncore_usage_usec 9\n"
    for counter in (V1.memory_bytes, V2.cpu_nanos, V2.memory_bytes):
        try:
            figure = counter.parse(content)
        except ValueError:
            continue
        assert counter.parse(lookalikes + content) == figure


def as_cpu_list(cpus):
    return ",".join(map(str, cpus)).encode()


@fuzz(content=damaged_bytes(b"0-3,8,10-11\n") | st.lists(st.integers(0, 20)).map(as_cpu_list))
def test_a_cpu_list_that_is_read_keeps_its_members_when_printed(content):
    try:
        cpus = parse_cpus(content.decode(errors="replace"))
    except ValueError:
        return
    assert parse_cpus(format_cpus(cpus)) == cpus


@fuzz(
    data=st.data(), sample=st.sampled_from(["1024", "max 100000", "-1", "0-3,8", " L3:0=7ff;2=0f\nMB:0= 100"])
)
def test_a_step_between_two_values_is_as_loose_as_both(data, sample):
    text = data.draw(damaged_bytes(sample.encode())).decode(errors="replace")
    for kind in vars(formats).values():
        if isinstance(kind, type) and issubclass(kind, formats.Format):
            with suppress(ValueError):
                kind().render(text, v2=True)
            with suppress(ValueError):
                ends = [kind().meaning(text), kind().meaning(sample)]
                step = kind().meaning(kind().looser(text, sample))
                if kind is formats.CpuList:
                    assert step == (ends[0] | ends[1] if text else frozenset())
                else:
                    assert step == (
                        max(ends)
                        if issubclass(kind, formats.Limit)
                        else min(ends)
                        if kind is formats.Restriction
                        else ends[0]
                    )


@fuzz(content=damaged_json({"policyName": "static", "entries": {"uid": {"app": "2-3"}}}))
def test_damage_to_a_static_kubelets_state_never_frees_its_cpus_for_lending(root, content):
    (root / "cpu_manager_state").write_bytes(content)
    assert read_cpu_manager(root).static


HEADER = {"version": 1, "boot": ""}
ENTRY = {"strategy": "s", "owner": "o", "original": "1", "written": ["2"]}
BATCH = [{"file": "cpu.shares", "folder": "p", "entry": ENTRY}]


@fuzz(
    header=st.just(json.dumps(HEADER).encode()) | damaged_json(HEADER),
    batches=st.lists(st.just(json.dumps(BATCH).encode()) | damaged_json(BATCH), min_size=1, max_size=2),
)
def test_opening_a_journal_changes_nothing_and_fails_as_the_check_foretold(root, header, batches):
    content = b"\n".join([header, *batches, b""])
    (root / FILE_NAME).write_bytes(content)
    with closing(Journal(root, root)) as journal:
        foretold, refusal = journal.why_unusable(), ""
        try:
            journal.open(create=False)
        except UnavailableError as error:
            refusal = str(error)
    assert (refusal, (root / FILE_NAME).read_bytes()) == (foretold, content)
