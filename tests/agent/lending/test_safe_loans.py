"""Only what can be taken back is lent, and a shrinking loan costs no running borrower its place."""

import time
from dataclasses import replace

import pytest

from lab.cgroups import folder_of
from lab.lending import OPT_IN, batch, borrower, running_pod
from lab.objects import node
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.reports import AGENT_LABEL
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_agent.executor.journal import FILE_NAME
from tests.support.agent import GIB, as_pod, bench_in
from tests.support.helpers import on_paused_clock
from tests.support.qos import file_node, rounds, seen

SIZE = {"cpu": "10", "memory": "100Gi"}
MARKED = {AGENT_LABEL: "true"}


def shown(on):
    return on.bench.all("status")[-1]


@pytest.mark.parametrize("phase", ["Running", "Pending"])
@on_paused_clock
async def test_nothing_is_lent_while_a_running_borrowers_cgroup_cannot_be_found(tmp_path, phase):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        job = running_pod("job", batch(500))
        on.bench.view.apply_pods([(None, seen(job | {"status": {"phase": phase, "qosClass": "BestEffort"}}))])
        await rounds(15)
        if phase == "Running":
            assert (on.bench.lent, shown(on)) == ((0, 0), {BATCH_CPU: 500, BATCH_MEMORY: 0})
            assert "default/job cannot be found" in await on.bench.agent.why_not_ready()
            assert on.bench.all("event").count(("a", "LendingStopped")) == 1
            on.start(job)
            await rounds(10)
        assert (on.bench.lent > (0, 0), await on.bench.agent.why_not_ready()) == (True, None)


@on_paused_clock
async def test_nothing_is_lent_while_the_journal_cannot_be_used(tmp_path):
    (tmp_path / FILE_NAME).write_text("garbage\n")
    async with file_node(tmp_path, labels=OPT_IN, state_dir=tmp_path) as on:
        await rounds(5)
        assert on.bench.lent == (0, 0)
        assert "is damaged" in await on.bench.agent.why_not_ready()


@on_paused_clock
async def test_nothing_is_lent_while_the_journal_cannot_be_written(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN, state_dir=tmp_path) as on:
        (tmp_path / FILE_NAME).with_suffix(".new").mkdir()
        job = on.start(running_pod("job", batch(100)))
        await rounds(5)
        assert (on.bench.lent, on.read(job, "memory.max")) == ((0, 0), "max")
        on.stop(job)
        await rounds()
        (tmp_path / FILE_NAME).with_suffix(".new").rmdir()
        await rounds(5)
        assert on.bench.lent > (0, 0)


@on_paused_clock
async def test_node_status_stays_at_what_admitted_borrowers_request_and_follows_each_down(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        large, small = on.start(running_pod("large", batch(4000))), on.start(running_pod("small", batch(100)))
        intruder = running_pod("bound-by-name", batch(90_000)) | {"status": {"qosClass": "BestEffort"}}
        on.bench.view.apply_pods([(None, seen(intruder))])
        on.bench.owners_use(7000, 0)
        await rounds(5)
        figures = [shown(on)[BATCH_CPU]]
        for job in (small, large):
            on.stop(job)
            await rounds(1)
            figures.append(shown(on)[BATCH_CPU])
        assert (figures, on.bench.lent[0]) == ([4100, 4000, 500], 500)


@on_paused_clock
async def test_after_opting_out_borrowers_keep_their_limits_and_their_place_until_they_end(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        job = on.start(running_pod("job", batch(500, 64)))
        await rounds(5)
        on.bench.set_node(node("a", SIZE | batch(6000, 50_000), labels=MARKED))
        await rounds(5)
        assert (on.bench.lent, shown(on)) == ((0, 0), {BATCH_CPU: 500, BATCH_MEMORY: 64 << 20})
        assert on.read(job, "memory.max") == str(64 << 20)
        on.stop(job)
        await rounds(2)
        assert shown(on) is None


@on_paused_clock
async def test_the_taint_goes_soon_after_a_spike_and_lending_resumes_above_the_low_watermark(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        large = on.start(running_pod("large", batch(100)), gib=15)
        on.start(running_pod("survivor", batch(100)), gib=1)
        on.bench.owners_use(0, 46)
        await rounds(5)
        on.stop(large)
        await rounds(25)
        assert (on.bench.all("taint"), on.bench.lent) == ([True, False], (0, 0))
        await rounds(60)
        assert (on.evicted, on.bench.lent[1] > 8) == (["large"], True)


@pytest.mark.parametrize(("cache", "lent_gib"), [("inactive_file", 55), ("active_file", 25)])
@on_paused_clock
async def test_page_cache_is_lent_unless_an_owner_keeps_reading_it(tmp_path, cache, lent_gib):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        for item in (running_pod("owner", {"cpu": "1"}), running_pod("job", batch(100))):
            on.make(
                folder_of(item),
                **{"cpu.stat": "usage_usec 0\n", "memory.stat": f"anon 0\n{cache} {30 * GIB}\n"},
            )
            on.bench.view.apply_pods([(None, seen(item))])
        await rounds(5)
        assert on.bench.lent[1] == lent_gib


@on_paused_clock
async def test_a_borrower_may_use_the_whole_loan_and_still_goes_under_pressure(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN, oversubscription_ratio=100) as on:
        on.bench.owners_use(1000, 20)
        await rounds(5)
        on.start(running_pod("job", batch(100)), *on.bench.lent)
        await rounds(60)
        assert (on.bench.all("taint"), on.evicted) == ([], [])
        on.bench.owners_use(1000, 26)
        await rounds(3)
        assert on.evicted == ["job"]


@on_paused_clock
async def test_a_borrower_too_idle_to_evict_keeps_owners_off_the_node_only_briefly(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.set_pod(job := as_pod(borrower("job")), gib=0)
        bench.owners_use(0, 70)
        await rounds(15)
        assert bench.all("taint") == [True]
        await rounds(60)
        assert (bench.all("taint"), bench.all("evict"), bench.lent) == ([True, False], [], (0, 0))
        bench.set_pod(job, gib=1)
        await rounds(3)
        assert (bench.all("taint"), len(bench.all("evict"))) == ([True, False, True], 1)


@on_paused_clock
async def test_node_status_leaves_no_room_for_a_replacement_once_every_borrower_is_ending(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN | {RECLAIMED_LABEL: "true"}) as on:
        jobs = [on.start(running_pod(name, batch(500))) for name in "ab"]
        await rounds(10)
        figures = []
        for job in jobs:
            pod = on.bench.view.pods[job["metadata"]["uid"]]
            on.bench.view.apply_pods([(pod, replace(pod, deleted_by=time.time() + 30))])
            await rounds(1)
            figures.append(shown(on)[BATCH_CPU])
        assert figures == [1000, 0]


@on_paused_clock
async def test_standing_down_cleans_the_node_whatever_features_are_off(tmp_path):
    lending = node("a", SIZE | batch(6000), labels=OPT_IN | MARKED)
    async with bench_in(
        tmp_path, lending, stand_down=True, supported_features="-OverSubscription,*"
    ) as bench:
        bench.set_pod(seen(running_pod("job", batch(500))))
        await rounds(2)
        assert bench.all("status") == [None]


def with_running_container(item):
    item["status"]["containerStatuses"][0]["state"] = {"running": {}}
    return item


@pytest.mark.parametrize(
    ("resources", "complaint"),
    [(batch(100), "default/outside runs outside its cgroup"), ({}, "containers run outside their pods'")],
)
@on_paused_clock
async def test_nothing_is_lent_while_containers_run_outside_their_pods(tmp_path, resources, complaint):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        item = with_running_container(running_pod("outside", resources))
        on.start(item, files={"cgroup.events": "populated 0\nfrozen 0\n"})
        await rounds(15)
        assert on.bench.lent == (0, 0)
        assert complaint in await on.bench.agent.why_not_ready()
        on.path(item, "cgroup.events").write_text("populated 1\nfrozen 0\n")
        await rounds(5)
        assert on.bench.lent > (0, 0)


@on_paused_clock
async def test_a_borrower_between_two_runs_of_its_container_stops_no_lending(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        on.start(running_pod("crashing", batch(100)), files={"cgroup.events": "populated 0\n"})
        await rounds(15)
        assert on.bench.lent > (0, 0)


@on_paused_clock
async def test_nothing_is_lent_where_pods_run_and_no_kubepods_cgroup_is_found(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.view.apply_pods([(None, seen(running_pod("owner")))])
        await rounds(15)
        assert bench.lent == (0, 0)
        assert "there is no kubepods cgroup" in await bench.agent.why_not_ready()
        assert ("a", "LendingStopped") in bench.all("event")


@on_paused_clock
async def test_a_reclaimed_node_lends_nothing_until_that_is_undone(tmp_path):
    async with bench_in(tmp_path) as bench:
        lends = []
        for labels in ({}, {RECLAIMED_LABEL: "true"}, {}):
            bench.set_node(node("a", SIZE, labels=OPT_IN | MARKED | labels))
            await rounds(20)
            lends.append(bench.lent != (0, 0))
    assert lends == [True, False, True]
