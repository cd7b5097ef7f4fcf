"""The NodeSLO's evictions, on a pretend node of 10 cores and 100 GiB with a paused clock."""

import pytest

from lab.cgroups import folder_of
from lab.lending import OPT_IN, batch, running_pod
from lab.objects import node
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_agent import QosOptions
from tests.support.helpers import on_paused_clock
from tests.support.qos import BE, BEST_EFFORT, file_node, rounds, seen, threshold

OPTED = {"koordinator.sh/eviction-enabled": "true"}
STARVING = {"cpuEvictBESatisfactionLowerPercent": 40, "cpuEvictBESatisfactionUpperPercent": 75}
NO_SUPPRESSION = QosOptions(feature_gates={"BECPUSuppress": False})


def start_borrowers(on, **pods):
    for name, (priority, gib) in pods.items():
        on.start(running_pod(name, labels=BE, priority=priority), gib=gib)


@pytest.mark.parametrize(
    ("node_gib", "lower", "pods", "victims"),
    [
        (69.99, None, {"a": (5500, 9)}, []),
        (
            80.88,
            None,
            {"small": (5500, 4), "large": (5500, 10), "low": (5000, 2), "high": (5900, 30)},
            ["low", "large"],
        ),
        (70, 60, {"a": (5500, 0), "b": (5500, 0), "c": (5500, 3)}, ["c", "b", "a"]),
    ],
)
@on_paused_clock
async def test_memory_victims_go_by_priority_then_size_and_terminating_ones_count(
    tmp_path, node_gib, lower, pods, victims
):
    async with file_node(tmp_path) as on:
        start_borrowers(on, **pods)
        on.start(running_pod("unmarked"), gib=1)
        on.bench.owners_use(0, node_gib - 1 - sum(gib for _, gib in pods.values()))
        await rounds()
        on.set_slo(threshold(memoryEvictLowerPercent=lower))
        await rounds(15)
        assert on.bench.all("evict") == [(name, 15) for name in victims]


@on_paused_clock
async def test_nobody_goes_for_being_unmeasured_or_while_the_node_is(tmp_path):
    async with file_node(tmp_path, threshold()) as on:
        on.bench.view.apply_pods([(None, seen(running_pod("unmeasured", labels=BE)))])
        on.bench.owners_use(0, 90)
        await rounds(10)
        on.bench.frozen = True
        await rounds(4)
        start_borrowers(on, measured=(0, 1))
        await rounds(10)
        assert on.evicted == []
        on.bench.frozen = False
        await rounds(5)
        assert on.evicted == ["measured"]


@on_paused_clock
async def test_a_refused_pod_counts_for_nothing_and_an_owners_annotation_can_shut_a_gate(tmp_path):
    async with file_node(tmp_path, qos=QosOptions(only_evict_by_api=False)) as on:
        start_borrowers(on, guarded=(0, 9), next=(1, 5), last=(2, 5))
        for name, gates in (("elsewhere", '["BECPUEvict"]'), ("garbled", "[")):
            annotations = {"koordinator.sh/eviction-policy": gates}
            on.start(
                running_pod(name, {"cpu": "1"}, labels=OPTED, annotations=annotations, priority=1), gib=10
            )
        on.bench.refusing.add("guarded")
        on.bench.owners_use(0, 33)
        await rounds()
        on.set_slo(threshold())
        await rounds()
        assert on.bench.all("evict") == [("next", 0)]
        consenting = {"koordinator.sh/eviction-policy": '["MemoryEvict"]'}
        on.start(running_pod("here", {"cpu": "1"}, labels=OPTED, annotations=consenting, priority=2), gib=20)
        on.set_slo(threshold(evictEnabledPriorityThreshold=7999))
        await rounds(8)
        assert on.evicted == ["next", "last", "here"]


@on_paused_clock
async def test_the_cool_time_follows_an_eviction(tmp_path):
    async with file_node(tmp_path, threshold(), qos=QosOptions(memory_evict_cool_time_seconds=10)) as on:
        start_borrowers(on, first=(0, 5), second=(1, 5))
        on.bench.owners_use(0, 61)
        await rounds()
        on.bench.owners_use(0, 70)
        await rounds(6)
        assert on.evicted == ["first"]
        await rounds(4)
        assert on.evicted == ["first", "second"]


@on_paused_clock
async def test_the_node_slos_threshold_replaces_volcanos_for_the_loan_and_for_eviction(tmp_path):
    async with file_node(tmp_path, threshold(memoryEvictThresholdPercent=80), OPT_IN) as on:
        start_borrowers(on, job=(0, 10))
        on.bench.owners_use(0, 60)
        await rounds(40)
        assert (on.bench.lent[1], on.evicted) == (15, [])
        on.bench.owners_use(0, 71)
        await rounds(4)
        order = [
            kind
            for _, kind, detail in on.bench.done
            if kind in ("taint", "evict") or getattr(detail, "under_pressure", 0)
        ]
        assert list(dict.fromkeys(order)) == ["publish", "taint", "evict"]


@on_paused_clock
async def test_a_closed_gate_leaves_volcanos_watermark_in_force(tmp_path):
    options = QosOptions(feature_gates={"BEMemoryEvict": False})
    async with file_node(tmp_path, threshold(memoryEvictThresholdPercent=80), OPT_IN, qos=options) as on:
        start_borrowers(on, job=(0, 10))
        on.bench.owners_use(0, 55)
        await rounds(5)
        assert on.evicted == ["job"]


@on_paused_clock
async def test_the_usage_gate_takes_opted_in_pods_after_borrowers_and_only_as_many_as_needed(tmp_path):
    async with file_node(tmp_path) as on:
        start_borrowers(on, borrower=(9000, 4))
        for name, priority, rank in (
            ("b", 7000, "1"),
            ("a", 7000, "2"),
            ("c", 7000, "3"),
            ("prod", 9000, "0"),
        ):
            labels = OPTED | {"koordinator.sh/priority": rank}
            on.start(running_pod(name, {"cpu": "1"}, labels=labels, priority=priority), gib=3)
        on.start(running_pod("unasked", {"cpu": "1"}, priority=1), gib=20)
        on.bench.owners_use(0, 41)
        await rounds()
        on.set_slo(threshold(evictEnabledPriorityThreshold=7999))
        await rounds(10)
        assert on.evicted == ["borrower", "b", "a"]


@on_paused_clock
async def test_the_allocatable_gate_evicts_down_to_the_lower_bound_but_not_when_lending_is_off(tmp_path):
    bounds = {"memoryAllocatableEvictThresholdPercent": 110, "memoryAllocatableEvictLowerPercent": 100}
    async with file_node(tmp_path, threshold(allocatableEvictPriorityThreshold=5999, **bounds)) as on:
        for name, mib in (("small", 1024), ("large", 4096), ("medium", 3072)):
            on.start(running_pod(name, batch(100, mib), labels=OPTED))
        for lent, victims in (({}, []), ({BATCH_MEMORY: "7680Mi"}, []), ({BATCH_MEMORY: "4Gi"}, ["large"])):
            on.bench.set_node(node("a", {"cpu": "10", "memory": "100Gi"} | lent))
            await rounds(10)
            assert on.evicted == victims


@pytest.mark.parametrize(
    ("mean", "latest", "pods", "victims"),
    [
        (
            (4000, 1),
            (4000, 1),
            {"cold": (5500, 8000, 800), "warm": (5500, 4000, 1000), "hot": (5500, 4000, 2000)},
            ["hot", "warm"],
        ),
        ((4000, 2 / 3), (6000, 1), {"high": (5900, 8000, 5000), "low": (5000, 8000, 700)}, ["low"]),
        ((4000, 0.52), (4000, 1), {"a": (5500, 16_000, 3800)}, []),
    ],
)
@on_paused_clock
async def test_starved_borrowers_go_only_if_the_mean_and_the_latest_agree(
    tmp_path, mean, latest, pods, victims
):
    async with file_node(
        tmp_path, threshold(**STARVING, cpuEvictTimeWindowSeconds=60), qos=NO_SUPPRESSION
    ) as on:
        for (limit, busy), seconds in ((mean, 18), (latest, 5)):
            on.path(BEST_EFFORT, "cpu.max").write_text(f"{limit * 100} 100000")
            for name, (priority, request, used) in pods.items():
                on.start(running_pod(name, batch(request), priority=priority), int(used * busy))
            assert on.evicted == []
            await rounds(seconds)
        assert on.evicted == victims


@on_paused_clock
async def test_starvation_can_be_judged_by_allocatable_and_cpu_usage_by_priority(tmp_path):
    slo = threshold(
        **STARVING,
        cpuEvictPolicy="evictByAllocatable",
        cpuEvictThresholdPercent=60,
        evictEnabledPriorityThreshold=7999,
    )
    async with file_node(tmp_path, slo, qos=NO_SUPPRESSION) as on:
        on.start(running_pod("job", batch(8000)), 2000)
        mid = on.start(running_pod("mid", {"cpu": "4"}, labels=OPTED, priority=7000), 3000)
        await rounds(30)
        assert on.evicted == []
        on.bench.set_node(node("a", {"cpu": "10", "memory": "100Gi", BATCH_CPU: "2000"}))
        await rounds(5)
        assert on.evicted == ["job"]
        on.bench.host.loads[folder_of(mid)] = (7000, 0)
        await rounds(25)
        assert on.evicted == ["job", "mid"]


@pytest.mark.parametrize("cause", ["a gap in measuring", "a withdrawal"])
@on_paused_clock
async def test_a_batch_figure_that_the_agent_forced_to_zero_evicts_nobody(tmp_path, cause):
    gates = {"cpuAllocatableEvictThresholdPercent": 110, "allocatableEvictPriorityThreshold": 5999}
    async with file_node(
        tmp_path, threshold(**gates, **STARVING, cpuEvictPolicy="evictByAllocatable"), OPT_IN
    ) as on:
        on.start(running_pod("idle", batch(2000), labels=OPTED, priority=2), 100, 1)
        on.start(running_pod("hog", labels=BE, priority=1), 100, 5)
        for second in range(90):
            troubled = 40 <= second < 45
            on.bench.frozen = troubled and cause == "a gap in measuring"
            on.bench.owners_use(0, 65 if troubled and cause == "a withdrawal" else 0)
            await rounds(1)
            shown = {name: str(units) for name, units in (on.bench.agent.writer.shown or {}).items()}
            labels = OPT_IN | {"resourcereader.io/agent": "true"}
            on.bench.set_node(node("a", {"cpu": "10", "memory": "100Gi"} | shown, labels=labels))
        assert {BATCH_CPU: 2000, BATCH_MEMORY: 0} in on.bench.all("status")
        assert on.evicted == (["hog"] if cause == "a withdrawal" else [])


@on_paused_clock
async def test_the_allocatable_gate_goes_by_the_loan_and_not_by_the_figure_that_requests_hold_up(tmp_path):
    gates = {"cpuAllocatableEvictThresholdPercent": 110, "allocatableEvictPriorityThreshold": 5999}
    async with file_node(tmp_path, threshold(**gates), OPT_IN) as on:
        on.start(running_pod("job", batch(4000), labels=OPTED), 100)
        on.bench.set_node(node("a", {"cpu": "10", "memory": "100Gi", BATCH_CPU: "4000"}, labels=OPT_IN))
        await rounds(40)
        assert on.evicted == []
        on.bench.owners_use(6000, 0)
        await rounds(5)
        assert on.evicted == ["job"]
