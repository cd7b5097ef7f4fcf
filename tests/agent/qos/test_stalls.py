"""Owners' stalls, on plain files with a paused clock. `test_kernel.py` has a real one."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager

import pytest

from lab.cgroups import folder_of
from lab.host_files import write_files
from lab.lending import OPT_IN, batch, running_pod
from resourcereader.concurrency.tasks import running
from resourcereader_agent.model.state import State
from tests.support.helpers import on_paused_clock
from tests.support.qos import BE, file_node, rounds

MIB = 1 << 20
OWNER = running_pod("owner", {"cpu": "2"}, limits=False)
HOG, QUIET = (running_pod(name, batch(1000, 4096), labels=BE) for name in ("hog", "quiet"))
FILES = {
    **{
        f"{name}.pressure": f"some avg10=0.00 avg60=0.00 avg300=0.00 total={{{name}}}"
        for name in ("cpu", "memory", "io")
    },
    "memory.events": "low 0\nhigh 0\nmax {hits}\noom 0",
    "io.stat": "8:0 rbytes={sda} wbytes=0 rios=0 wios=0\n8:16 rbytes={sdb} wbytes=0 rios=0 wios=0",
}


class Counters:
    """Each pod's counters rise by their rates, which are for a second."""

    def __init__(self):
        self.rates = {"owner": {}, "hog": {}, "quiet": {}}

    async def run(self, on):
        totals = {name: Counter() for name in self.rates}
        while True:
            for item in (OWNER, HOG, QUIET):
                own = totals[name := item["metadata"]["name"]]
                own.update({key: rate // 4 for key, rate in self.rates[name].items()})
                write_files(on.path(item, ""), {file: text.format_map(own) for file, text in FILES.items()})
                on.path(item, "cpu.stat", 0).write_text(f"usage_usec 0\nthrottled_usec {own['throttled']}\n")
            await asyncio.sleep(0.25)


@asynccontextmanager
async def stalling_node(folder, limit=20):
    async with file_node(folder, {}, OPT_IN, owner_stall_limit=limit) as on:
        for item, millicores, gib in ((OWNER, 500, 1), (HOG, 900, 2), (QUIET, 0, 0)):
            on.start(item, millicores, gib, files={"io.max": ""})
        counters = Counters()
        async with running(counters.run(on)):
            await rounds(5)
            assert state(on) is State.LENDING
            on.rates = counters.rates
            yield on


def state(on):
    return on.bench.agent.machine.state


@pytest.mark.parametrize(
    ("resource", "file", "squeezed"),
    [
        ("cpu", "cpu.max", "1500"),
        ("memory", "memory.high", str((2048 + 16) * MIB)),
        ("io", "io.max", "8:0 rbps=131072 wbps=131072 riops=16 wiops=16"),
    ],
)
@on_paused_clock
async def test_a_stall_withdraws_then_squeezes_then_evicts_the_borrower_that_uses_the_resource(
    tmp_path, resource, file, squeezed
):
    async with stalling_node(tmp_path) as on:
        on.rates |= {"owner": {resource: 500_000, "sda": MIB}, "hog": {"sda": 50 * MIB}}
        await rounds(5)
        assert state(on) is State.WITHDRAWN
        assert on.bench.agent.resources.latest.millicores == 0
        assert on.bench.agent.stalls.worst[resource] == pytest.approx(0.5, abs=0.13)
        await rounds(2)
        assert (on.read(HOG, file), on.evicted) == (squeezed, [])
        await rounds(18)
        assert on.evicted == ["hog"]
        on.rates["owner"] = {}
        await rounds(65)
        assert state(on) is State.LENDING
        assert on.read(QUIET, file) != squeezed
        assert on.evicted == ["hog"]


@pytest.mark.parametrize(
    ("owner", "hog"),
    [
        pytest.param({"cpu": 150_000}, {}, id="under the limit"),
        pytest.param({"cpu": 600_000, "throttled": 550_000}, {}, id="at its own quota"),
        pytest.param(
            {"memory": 600_000, "io": 600_000, "hits": 40}, {"sda": 50 * MIB}, id="at its memory limit"
        ),
        pytest.param({"io": 600_000, "sda": MIB}, {}, id="no borrower uses a disk"),
        pytest.param({"io": 600_000, "sda": MIB}, {"sdb": 50 * MIB}, id="on another disk"),
        pytest.param(
            {"io": 600_000, "sda": MIB, "sdb": MIB},
            {"sda": 768 << 10, "sdb": 768 << 10},
            id="little on each disk",
        ),
        pytest.param({"io": 600_000, "sda": 900 * MIB}, {"sda": 2 * MIB}, id="it fills the disk itself"),
        pytest.param({}, {"cpu": 900_000, "memory": 900_000, "io": 900_000}, id="the borrower's own"),
    ],
)
@on_paused_clock
async def test_a_stall_that_no_borrower_can_cause_costs_borrowers_nothing(tmp_path, owner, hog):
    async with stalling_node(tmp_path) as on:
        on.rates |= {"owner": owner, "hog": hog}
        for _ in range(30):
            await rounds(1)
            assert state(on) is State.LENDING
        assert (on.evicted, on.read(HOG, "cpu.max")) == ([], "100000")


@on_paused_clock
async def test_a_stall_that_outlasts_the_borrowers_use_is_the_owners_own(tmp_path):
    async with stalling_node(tmp_path) as on:
        on.rates["owner"] = {"cpu": 500_000}
        await rounds(6)
        on.use(HOG, 15, 2)
        await rounds(35)
        on.use(HOG, 900, 2)
        await rounds(30)
        assert (state(on), on.evicted) == (State.LENDING, [])
        on.rates["owner"] = {"cpu": 950_000}
        await rounds(5)
        assert state(on) is State.WITHDRAWN


@on_paused_clock
async def test_a_squeeze_that_helps_evicts_nobody_and_lasts_longer_after_a_relapse(tmp_path):
    async with stalling_node(tmp_path) as on:
        for seconds in (30, 60):
            on.rates["owner"] = {"cpu": 500_000}
            await rounds(6)
            on.rates["owner"] = {}
            await rounds(seconds - 2)
            assert on.read(HOG, "cpu.max") == "1500"
            await rounds(7)
            assert on.read(HOG, "cpu.max") == "100000"
        assert on.evicted == []


@on_paused_clock
async def test_without_the_flag_stalls_are_not_read(tmp_path):
    async with stalling_node(tmp_path, limit=0) as on:
        on.rates["owner"] = {"cpu": 900_000}
        await rounds(30)
        assert (state(on), on.bench.agent.stalls.worst) == (State.LENDING, {})
        assert folder_of(OWNER) not in str(on.context.executor.journal.entries)
