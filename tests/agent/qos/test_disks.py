"""Which disks and cgroups get which limits, on plain files. `test_kernel.py` has the real kernel."""

from lab.host_files import write_files
from lab.lending import batch, running_pod
from resourcereader_agent.host.disks import disks_of_group, disks_of_path
from tests.support.helpers import on_paused_clock
from tests.support.qos import BE, BEST_EFFORT, file_node, qos, rounds


def add_disks(root):
    devices = {
        "sda": {"dev": "8:0"},
        "sda/sda1": {"dev": "8:1", "partition": "1"},
        "sdb": {"dev": "8:16"},
        "dm-0": {"dev": "253:0", "dm/name": "my--group-data"},
        "dm-1": {"dev": "253:1", "dm/name": "my-logs"},
    }
    (root / "sys/class/block").mkdir(parents=True)
    for name, files in devices.items():
        write_files(root / "sys/devices" / name, files)
        (root / "sys/class/block" / name.rpartition("/")[2]).symlink_to(root / "sys/devices" / name)
    for volume, below in (("dm-0", "sda/sda1"), ("dm-1", "sdb")):
        (slaves := root / "sys/devices" / volume / "slaves").mkdir()
        (slaves / below.rpartition("/")[2]).symlink_to(root / "sys/devices" / below)


def test_names_lead_to_whole_disks(tmp_path):
    add_disks(tmp_path)
    paths = ("/dev/sda", "/dev/sda1", "sdb", "/dev/mapper/my-logs", "/dev/sdc", "../block/sda", "")
    assert [disks_of_path(tmp_path, each) for each in paths] == [
        ["8:0"],
        ["8:0"],
        ["8:16"],
        ["253:1"],
        [],
        [],
        [],
    ]
    assert [disks_of_group(tmp_path, each) for each in ("my-group", "my", "m")] == [["8:0"], ["8:16"], []]


@on_paused_clock
async def test_borrowers_share_one_limit_and_an_owner_among_them_is_spared(tmp_path):
    blocks = [
        {"name": "/dev/sda1", "type": "device", "ioCfg": {"readBPS": 1000, "writeIOPS": 100}},
        {"name": "claim", "type": "podvolume", "ioCfg": {"readBPS": 1}},
    ]
    async with file_node(tmp_path, qos("blkioQOS", beClass={"blocks": blocks})) as on:
        add_disks(on.root)
        on.make(BEST_EFFORT, **{"io.max": ""})
        borrowers = [
            on.start(running_pod(name, batch(100), labels=BE), files={"io.max": ""}) for name in "ab"
        ]
        await rounds()
        assert on.read(BEST_EFFORT, "io.max") == "8:0 rbps=1000 wbps=max riops=max wiops=100"
        owner = on.start(running_pod("owner"), files={"io.max": ""})
        await rounds()
        assert on.read(BEST_EFFORT, "io.max") == "8:0 rbps=max wbps=max riops=max wiops=max"
        assert {on.read(each, "io.max") for each in borrowers} == {"8:0 rbps=500 wbps=max riops=max wiops=50"}
        assert on.read(owner, "io.max") == ""
        assert list(on.context.unsupported) == ["block I/O QoS for 'claim'"]
