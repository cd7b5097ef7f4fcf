"""The whole agent on a pretend node of 10 cores and 100 GiB. Its memory ceiling is 55 GiB."""

import asyncio

import pytest

from lab.lending import lending_node
from lab.objects import pod
from resourcereader_agent.daemon.metrics import agent_metrics
from resourcereader_agent.forecast.history_file import FILE_NAME
from tests.support.agent import as_pod, bench_in
from tests.support.helpers import on_paused_clock


@pytest.fixture
def start(tmp_path):
    return lambda **flags: bench_in(
        tmp_path / "host", state_dir=tmp_path / "state", **({"loan_horizon": 3600} | flags)
    )


async def gib_lent(bench, used, seconds=30):
    bench.owners_use(0, used)
    await asyncio.sleep(seconds)
    return bench.lent[1]


def owner(name, memory):
    return as_pod(pod(name, {"memory": memory}), "Burstable")


@on_paused_clock
async def test_a_new_agent_lends_at_once_and_remembers_a_peak_through_a_restart(start):
    async with start() as bench:
        assert await gib_lent(bench, 10, 3) == 45
        assert await gib_lent(bench, 40, 1) == 15
        await asyncio.sleep(9)
        assert await gib_lent(bench, 10, 200) == 15
    async with start() as bench:
        assert await gib_lent(bench, 10) == 15
    async with start(loan_horizon=0) as bench:
        assert await gib_lent(bench, 10) == 45


@on_paused_clock
async def test_a_peak_is_on_disk_within_seconds_so_that_a_kill_loses_nothing(start, tmp_path):
    async with start() as bench:
        await gib_lent(bench, 10, 5)
        await gib_lent(bench, 40, 5)
        async with asyncio.timeout(100):
            while str(40 << 30) not in (tmp_path / "state" / FILE_NAME).read_text():
                await asyncio.sleep(0.01)
        assert str(40 << 30) in (tmp_path / "state" / FILE_NAME).read_text()


@on_paused_clock
async def test_a_newcomer_counts_by_its_request_at_first_and_one_that_was_there_by_its_usage(tmp_path, start):
    async with start(node=lending_node("10", "100Gi"), loan_horizon=600) as bench:
        bench.set_pod(owner("old", "80Gi"), gib=10)
        assert await gib_lent(bench, 0) == 45
        bench.set_pod(new := owner("new", "30Gi"), gib=5)
        assert await gib_lent(bench, 0, 1) <= 15
        assert await gib_lent(bench, 0, 90) == 15
    async with start(loan_horizon=600) as bench:
        bench.set_pod(owner("old", "80Gi"), gib=10)
        bench.set_pod(new, gib=5)
        assert await gib_lent(bench, 0, 200) == 15
        assert 15 < await gib_lent(bench, 0, 600) < 40
        assert await gib_lent(bench, 0, 400) == 40
        bench.set_pod(brief := owner("brief", "30Gi"))
        assert await gib_lent(bench, 0, 3) == 10
        bench.view.apply_pods([(brief, None)])
        assert await gib_lent(bench, 0, 90) == 40


@pytest.mark.parametrize("content", [b"", b'{"version": 1, "resou', b'{"version": 2}', b"\xff" * 9])
@on_paused_clock
async def test_a_damaged_history_is_set_aside(start, tmp_path, caplog, content):
    (state := tmp_path / "state").mkdir()
    (state / FILE_NAME).write_bytes(content)
    async with start() as bench:
        assert await gib_lent(bench, 10) == 45
    assert (state / "usage-history.damaged").read_bytes() == content
    assert "is damaged" in caplog.text


@on_paused_clock
async def test_a_dry_run_writes_no_history_and_standing_down_removes_it(start, tmp_path):
    for flags, is_there in (({"dry_run": True}, False), ({}, True), ({"stand_down": True}, False)):
        async with start(**flags):
            await asyncio.sleep(5)
        assert (tmp_path / "state" / FILE_NAME).exists() == is_there


@on_paused_clock
async def test_the_agent_scores_its_own_loans(start):
    def score():
        samples = (sample for family in agent_metrics(bench.agent) for sample in family.samples)
        found = {each.name: each.value for each in samples if each.labels.get("resource") == "memory"}
        return [found[f"resourcereader_agent_{name}_seconds_total"] / 2**30 for name in ("lent", "broken")]

    async with start() as bench:
        await gib_lent(bench, 10, 100)
        lent, broken = score()
        assert (lent, broken) == (pytest.approx(4500, rel=0.1), 0)
        await gib_lent(bench, 20, 2)
        assert score()[1] == pytest.approx(lent, rel=0.05)
