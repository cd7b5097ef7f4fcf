import asyncio
from contextlib import asynccontextmanager

from lab.cgroups import folder_of
from lab.host_files import write_files
from lab.objects import node
from tests.support.agent import GIB, Bench, as_pod, bench_in

BEST_EFFORT = "kubepods/besteffort"
GROUPS = ("kubepods", "kubepods/burstable", BEST_EFFORT)
BE = {"koordinator.sh/qosClass": "BE"}
V2_FILES = {
    "cpu.weight": "100",
    "cpu.idle": "0",
    "cpu.max": "max 100000",
    "cpu.max.burst": "0",
    "cpuset.cpus": "",
    "memory.max": "max",
    "memory.min": "0",
    "memory.low": "0",
    "memory.high": "max",
    "memory.oom.group": "0",
}


def threshold(**fields):
    return {"resourceUsedThresholdWithBE": {"enable": True, **fields}}


def qos(feature, **classes):
    return {
        "resourceQOSStrategy": {name: {feature: {"enable": True, **each}} for name, each in classes.items()}
    }


def seen(item):
    return as_pod(item, item["status"]["qosClass"])


class FileNode:
    """A pretend node with the files of cgroup v2, for what needs exact loads and a paused clock."""

    def __init__(self, bench: Bench, groups):
        self.bench, self.root = bench, bench.host.root
        self.context, self.set_slo = bench.agent.qos.context, bench.view.sources.set_slo
        write_files(self.root, {"sys/devices/system/cpu/online": "0-9\n"})
        for group in groups:
            self.make(group)

    def make(self, folder, **more):
        write_files(self.root / "sys/fs/cgroup" / folder, V2_FILES | more)

    def start(self, item, millicores=0, gib=0, files=None):
        for index in (None, *range(len(item["status"]["containerStatuses"]))):
            self.make(folder_of(item, index), **(files or {}))
        self.use(item, millicores, gib)
        return item

    def use(self, item, millicores=0, gib=0):
        self.bench.set_pod(seen(item), millicores, gib)

    def stop(self, item):
        self.bench.view.apply_pods([(self.bench.view.pods[item["metadata"]["uid"]], None)])
        self.bench.host.loads[folder_of(item)] = (0, 0)

    def path(self, where, file, container=None):
        return (
            self.root
            / "sys/fs/cgroup"
            / (where if isinstance(where, str) else folder_of(where, container))
            / file
        )

    def read(self, where, file, container=None):
        return self.path(where, file, container).read_text().strip().removesuffix(" 100000")

    def files(self):
        counters = ("stat", "cpu.stat", "memory.stat", "meminfo")
        paths = (path for path in self.root.rglob("*") if path.is_file() and path.name not in counters)
        return {str(path): path.read_text().strip() for path in paths}

    @property
    def evicted(self):
        return [name for name, _ in self.bench.all("evict")]


@asynccontextmanager
async def file_node(folder, slo=None, labels=None, config=None, groups=GROUPS, **settings):
    item = node("a", {"cpu": "10", "memory": str(100 * GIB)}, labels=labels)
    async with bench_in(folder / "host", item, config, **settings) as bench:
        made = FileNode(bench, groups)
        made.set_slo(slo or {})
        yield made


async def rounds(count=3):
    await asyncio.sleep(count)
