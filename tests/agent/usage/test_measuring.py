import asyncio
import shutil
from pathlib import Path

import pytest

from lab.lending import borrower
from lab.objects import pod
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.procfs import Procfs
from resourcereader_agent.usage.metric_cache import MAX_SAMPLES, OWNERS, MetricCache, Usage
from tests.support.agent import GIB, as_pod, bench_in
from tests.support.helpers import on_paused_clock

V1_MEMORY = (
    "cache 9\nrss 9\ntotal_cache 5000\ntotal_rss 100\ntotal_rss_huge 50\ntotal_shmem 20\ntotal_swap 7\n"
)
V2_MEMORY = (
    "anon 100\nfile 5000\nkernel 900\nkernel_stack 5\nshmem 10\nanon_thp 50\n"
    "slab_reclaimable 800\nslab_unreclaimable 5\n"
)


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)


def with_container(container_id, qos_class="Burstable", **metadata):
    item = pod(status={"containerStatuses": [{"name": "app", "containerID": container_id}]})
    return as_pod(item, qos_class, **{"uid": "u-1"} | metadata)


BURSTABLE_SLICE = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-podu_1.slice"


@pytest.mark.parametrize("version", ["v1", "v1 with joined controllers", "v2"])
@pytest.mark.parametrize(
    ("qos_class", "runtime", "kubelet_root", "folder", "leaf"),
    [
        ("Guaranteed", "containerd", "", "kubepods/podu-1", "abc"),
        ("BestEffort", "cri-o", "", "kubepods/besteffort/podu-1", "crio-abc"),
        ("", "docker", "", "kubepods/burstable/podu-1", "abc"),
        ("Burstable", "containerd", "", BURSTABLE_SLICE, "cri-containerd-abc.scope"),
        ("Burstable", "cri-o", "", BURSTABLE_SLICE, "crio-abc.scope"),
        ("Burstable", "docker", "", BURSTABLE_SLICE, "docker-abc.scope"),
        (
            "Guaranteed",
            "containerd",
            "/k",
            "k.slice/k-kubepods.slice/k-kubepods-podu_1.slice",
            "cri-containerd-abc.scope",
        ),
    ],
)
def test_finds_pods_and_containers_and_leaves_cache_out(
    tmp_path, version, qos_class, runtime, kubelet_root, folder, leaf
):
    for path in (folder, f"{folder}/{leaf}"):
        cpu = "cpu,cpuacct" if "joined" in version else "cpuacct"
        v1 = {f"{cpu}/{path}/cpuacct.usage": "7000\n", f"memory/{path}/memory.stat": V1_MEMORY}
        v2 = {
            "cgroup.controllers": "",
            f"{path}/cpu.stat": "usage_usec 7\nuser_usec 1\n",
            f"{path}/memory.stat": V2_MEMORY,
        }
        write(tmp_path / "sys/fs/cgroup", v2 if version == "v2" else v1)
    cgroups, each = Cgroups(tmp_path, kubelet_root), with_container(f"{runtime}://abc", qos_class)
    for found, expected in (
        (cgroups.of_pod(each), folder),
        (cgroups.of_container(each, "app"), f"{folder}/{leaf}"),
    ):
        assert (found.folder, found.read()) == (expected, (7000, 120))
        found.close()


def test_ids_from_objects_lead_nowhere_else_and_a_static_pod_is_found_by_its_hash(tmp_path):
    files = {f"kubepods/podhash/{name}": "" for name in ("cpu.stat", "memory.stat")}
    write(tmp_path / "sys/fs/cgroup", files | {"cgroup.controllers": ""})
    cgroups = Cgroups(tmp_path)

    def static(hash_, container_id=""):
        return with_container(container_id, "Guaranteed", annotations={"kubernetes.io/config.mirror": hash_})

    (tmp_path / "sys/fs/cgroup/kubepods/podhash/abc").mkdir()
    assert cgroups.of_pod(static("hash", "docker://abc")).folder == "kubepods/podhash"
    forged = (static("hash"), static("hash", "docker://other"), static("hash/../podhash", "docker://abc"))
    assert list(map(cgroups.of_pod, forged)) == [None] * 3
    assert [
        cgroups.of_container(static("hash", each), "app") for each in ("", "docker://", "docker://.")
    ] == [None] * 3


def test_node_cpu_leaves_out_idle_iowait_and_guests_and_memory_is_what_is_not_available(tmp_path):
    meminfo = "MemTotal:  1000 kB\nMemFree:  100 kB\nMemAvailable:  500 kB\nHugetlb:  200 kB\n"
    write(
        tmp_path,
        {
            "proc/stat": "cpu  0 0 0 0 0 0 0 0 0 0\n",
            "proc/meminfo": meminfo,
            "sys/devices/system/cpu/online": "0-2,7\n",
        },
    )
    procfs = Procfs(tmp_path)
    before = procfs.cpu_time()
    write(tmp_path, {"proc/stat": "cpu  50 10 20 250 50 5 5 10 40 0\n"})
    assert (procfs.cpu_time().millicores_since(before), procfs.memory_bytes()) == (1000, 300 << 10)
    procfs.close()


def test_the_cache_is_bounded_and_knows_when_it_is_stale():
    now = 0
    cache = MetricCache(lambda: now)
    for now in range(1000):
        cache.add("key", Usage(now, now, 0))
    assert (cache.latest("key").at, [each.at for each in cache.window("key", 2)]) == (999, [999, 998, 997])
    assert len(cache.window("key", 10**6)) == MAX_SAMPLES
    now += 3
    assert (cache.latest("key"), cache.latest("other")) == (None, None)


@on_paused_clock
async def test_a_borrowers_start_burst_and_exit_are_never_booked_to_the_owners(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.owners_use(1000, 10)
        await asyncio.sleep(2)
        job = as_pod(borrower("job"))
        for millicores in (2000, 5000):
            bench.set_pod(job, millicores, 8)
            await asyncio.sleep(2.2)
        del bench.host.loads["kubepods/besteffort/podjob"]
        shutil.rmtree(tmp_path / "sys/fs/cgroup/kubepods")
        await asyncio.sleep(2)
        assert {each[1:] for each in bench.agent.sampler.cache.window(OWNERS, 7)} == {(1000, 10 * GIB)}


@on_paused_clock
async def test_containers_are_measured_only_on_request_and_a_gone_pod_leaves_nothing(tmp_path):
    async with bench_in(tmp_path) as bench:
        await asyncio.sleep(1)
        sampler, descriptors = bench.agent.sampler, len(list(Path("/proc/self/fd").iterdir()))
        each = with_container("containerd://abc")
        bench.set_pod(each, 300, 1)
        bench.host.loads["kubepods/burstable/podu-1/abc"] = (200, GIB)
        await asyncio.sleep(3)
        assert (sampler.cache.latest("u-1").millicores, sampler.cache.latest(("u-1", "app"))) == (300, None)
        sampler.measure_container("u-1", "app")
        await asyncio.sleep(3)
        assert sampler.cache.latest(("u-1", "app")).millicores == 200
        bench.view.apply_pods([(each, None)])
        await asyncio.sleep(30)
        assert (sampler.pods, sampler.cache.window("u-1", 100)) == ({}, [])
        assert len(list(Path("/proc/self/fd").iterdir())) <= descriptors
