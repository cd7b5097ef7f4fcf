"""The whole agent on a paused clock."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

from lab.lending import OPT_IN, borrower
from lab.objects import node, pod
from resourcereader.model.reports import AGENT_LABEL, EVICTING_TAINT
from resourcereader.model.resources import BATCH_CPU
from tests.support.agent import as_pod, bench_in
from tests.support.helpers import on_paused_clock

SIZE = {"cpu": "10", "memory": "100Gi"}


def kinds(bench):
    return [kind for _, kind, _ in bench.done if kind != "event"]


def evicted(bench):
    return [name for name, _ in bench.all("evict")]


def high_memory(percent):
    return {"globalConfig": {"evictingConfig": {"evictingMemoryHighWatermark": percent}}}


@on_paused_clock
async def test_a_cut_is_published_first_a_rise_last_and_borrowers_do_not_lower_the_loan(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.owners_use(1000, 10)
        bench.set_pod(as_pod(borrower("job")), 3000, 20)
        await asyncio.sleep(3)
        # 60% of 9 cores; and memory is capped at 55% less the owners' 10.
        assert bench.lent == (5400, 45)
        bench.done.clear()
        bench.owners_use(4000, 10)
        await asyncio.sleep(1.2)
        assert (bench.lent, kinds(bench)[0], bench.all("status")[-1][BATCH_CPU]) == (
            (3500, 45),
            "publish",
            3500,
        )

        bench.done.clear()
        bench.owners_use(1000, 10)
        await asyncio.sleep(90)
        shown = 3500
        for _, kind, detail in bench.done:
            shown = detail[BATCH_CPU] if kind == "status" else shown
            assert kind != "publish" or detail.millicores <= shown
        assert bench.lent == (5400, 45)
        assert 1 < len(bench.all("status")) <= 3


@on_paused_clock
async def test_small_changes_cost_few_writes_and_a_failing_write_holds_up_no_cut(tmp_path):
    async with bench_in(tmp_path) as bench:
        for step in range(100):
            bench.owners_use(1000 + step % 2 * 300, 10)
            await asyncio.sleep(0.5)
        assert len(bench.all("status")) == 1
        bench.failing.add("status")
        bench.owners_use(7000, 10)
        await asyncio.sleep(1.2)
        assert bench.lent[0] == 500
        bench.failing.clear()
        await asyncio.sleep(3)
        assert bench.all("status")[-1][BATCH_CPU] == 500


@on_paused_clock
async def test_pinned_cpus_are_set_aside(tmp_path):
    (tmp_path / "var/lib/kubelet").mkdir(parents=True)
    (tmp_path / "var/lib/kubelet/cpu_manager_state").write_text(json.dumps({"policyName": "static"}))
    async with bench_in(tmp_path) as bench:
        bench.owners_use(1000, 10)
        bench.set_pod(as_pod(pod("pinned", {"cpu": "4"}), "Guaranteed"), 500)
        await asyncio.sleep(70)
        assert bench.lent[0] == (10_000 - 4000 - 1000) * 60 // 100


@on_paused_clock
async def test_memory_pressure_withdraws_taints_and_evicts_by_priority_then_usage(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.set_pod(as_pod(pod("unmarked")), gib=22)
        bench.set_pod(as_pod(borrower("idle", priority=-9)))
        for name, priority, gib in (
            ("important", 5, 20),
            ("small", 0, 2),
            ("large", 0, 4.5),
            ("lowest", -1, 1),
        ):
            bench.set_pod(
                as_pod(
                    borrower(name, priority=priority, terminationGracePeriodSeconds=5 if gib == 1 else 600)
                ),
                gib=gib,
            )
        await asyncio.sleep(5)
        bench.done.clear()
        bench.owners_use(0, 13.5)
        await asyncio.sleep(3)
        # 63% is in use, and the aim is 58%.
        assert bench.all("evict") == [("lowest", 5), ("large", 15)]
        assert bench.all("event") == [("default/lowest", "Evicted"), ("default/large", "Evicted")]
        pressed = next(
            index
            for index, (_, kind, detail) in enumerate(bench.done)
            if kind == "publish" and detail.under_pressure
        )
        order = [kind for _, kind, _ in bench.done]
        assert pressed < order.index("taint") < order.index("evict")
        assert bench.lent == (0, 0)

        # Neither has exited. They count as freed until just after their grace, and are never evicted again.
        await asyncio.sleep(7)
        assert evicted(bench) == ["lowest", "large"]
        await asyncio.sleep(10)
        assert evicted(bench) == ["lowest", "large", "small"]
        await asyncio.sleep(3)
        assert evicted(bench) == ["lowest", "large", "small", "important"]


@on_paused_clock
async def test_a_refusal_moves_on_and_an_unknown_outcome_is_tried_again(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.refusing, bench.failing = {"large"}, {"evict"}
        for name, gib in (("large", 30), ("small", 20), ("tiny", 15)):
            bench.set_pod(as_pod(borrower(name)), gib=gib)
        await asyncio.sleep(4)
        bench.failing.clear()
        await asyncio.sleep(2)
        assert evicted(bench) == []
        await asyncio.sleep(3)
        assert evicted(bench) == ["small"]
        assert bench.all("event").count(("default/large", "EvictionFailed")) == 1


@on_paused_clock
async def test_a_cpu_spike_is_tolerated_and_a_refresh_does_not_restart_the_count(tmp_path):
    async with bench_in(tmp_path, cpu_pressure_seconds=20) as bench:
        bench.set_pod(as_pod(borrower("job")), 3000, 1)
        for millicores, seconds in ((6000, 18), (0, 5), (6000, 15)):
            bench.owners_use(millicores, 1)
            await asyncio.sleep(seconds)
        bench.configure(high_memory(70))
        assert evicted(bench) == bench.all("taint") == []
        await asyncio.sleep(8)
        assert bench.all("evict") == [("job", 30)]


@on_paused_clock
async def test_the_taint_goes_with_the_last_borrower_and_the_loan_returns_under_the_low_watermark(tmp_path):
    async with bench_in(tmp_path) as bench:
        job = as_pod(borrower("job"))
        bench.set_pod(job, gib=20)
        bench.owners_use(0, 45)
        await asyncio.sleep(4)
        bench.set_pod(job, gib=0)
        await asyncio.sleep(4)
        assert bench.all("taint") == [True]
        bench.view.apply_pods([(job, None)])
        await asyncio.sleep(10)
        assert (bench.all("taint"), bench.lent) == ([True, False], (0, 0))
        bench.owners_use(0, 30)
        await asyncio.sleep(10)
        assert bench.lent > (0, 0)


@on_paused_clock
async def test_a_failed_or_frozen_measurement_lends_nothing_evicts_nobody_and_lifts_no_taint(tmp_path):
    async with bench_in(tmp_path) as bench:
        bench.set_pod(as_pod(borrower("job")), gib=20)
        await asyncio.sleep(3)
        bench.owners_use(0, 70)
        await asyncio.sleep(0.3)
        bench.frozen = True
        (tmp_path / "proc/meminfo").write_text("")
        await asyncio.sleep(10)
        assert (bench.lent, evicted(bench)) == ((0, 0), [])
        assert "meminfo" in await bench.agent.why_not_ready()

        bench.refusing, bench.frozen = {"job"}, False
        await asyncio.sleep(5)
        bench.frozen = True
        await asyncio.sleep(10)
        assert bench.all("taint") == [True]


@on_paused_clock
async def test_an_invalid_config_is_passive_at_start_and_later_leaves_the_last_valid_one(tmp_path):
    async with bench_in(tmp_path, config=high_memory(0)) as bench:
        bench.set_pod(as_pod(borrower("job")), gib=70)
        await asyncio.sleep(10)
        assert (kinds(bench), bench.all("event")) == ([], [("a", "ConfigApplyFailed")])
        bench.configure(high_memory(90))
        bench.configure("{")
        await asyncio.sleep(10)
        assert (bench.lent, evicted(bench)) == ((6000, 60), [])
        bench.set_node(node("a", SIZE, labels={AGENT_LABEL: "true"}))
        bench.view.apply_pods([(bench.view.pods["job"], None)])
        await asyncio.sleep(1)
        assert (bench.lent, bench.all("status")[-1]) == ((0, 0), None)


@on_paused_clock
async def test_a_label_that_a_selector_uses_takes_effect_at_once(tmp_path):
    entry = {
        "selector": {"matchLabels": {"quiet": "yes"}},
        "overSubscriptionConfig": {"overSubscriptionTypes": "cpu"},
    }
    async with bench_in(tmp_path, config={"nodesConfig": [entry]}) as bench:
        await asyncio.sleep(3)
        bench.set_node(node("a", SIZE, labels=OPT_IN | {"quiet": "yes"}))
        await asyncio.sleep(1)
        assert bench.lent == (6000, 0)


@on_paused_clock
async def test_a_node_that_never_opted_in_is_left_alone_whatever_is_switched(tmp_path):
    foreign = node("a", SIZE | {BATCH_CPU: "1"}, taints=[{"key": EVICTING_TAINT, "effect": "NoSchedule"}])
    async with bench_in(tmp_path, foreign) as bench:
        bench.set_pod(as_pod(borrower("job")), gib=90)
        for enable in (False, True):
            bench.configure({"globalConfig": {"overSubscriptionConfig": {"enable": enable}}})
            await asyncio.sleep(5)
        assert bench.done == []


@on_paused_clock
async def test_a_restart_keeps_a_withdrawal_and_opting_out_cleans_up_without_evicting(tmp_path):
    tainted = {"taints": [{"key": EVICTING_TAINT, "effect": "NoSchedule"}]}
    async with bench_in(tmp_path, node("a", SIZE, labels=OPT_IN | {AGENT_LABEL: "true"}, **tainted)) as bench:
        bench.set_pod(as_pod(borrower("job")), gib=40)
        await asyncio.sleep(5)
        assert (bench.lent, bench.all("taint")) == ((0, 0), [])
        bench.done.clear()
        bench.set_node(node("a", SIZE, labels={AGENT_LABEL: "true"}, **tainted))
        await asyncio.sleep(5)
        assert bench.all("status") == []
        bench.view.apply_pods([(bench.view.pods["job"], None)])
        await asyncio.sleep(1)
        assert [(kind, detail) for _, kind, detail in bench.done if kind != "publish"] == [
            ("taint", False),
            ("status", None),
        ]


@on_paused_clock
async def test_a_pod_that_will_terminate_for_an_hour_does_not_hold_up_memory_eviction(tmp_path):
    in_an_hour = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    async with bench_in(tmp_path) as bench:
        bench.set_pod(as_pod(pod("slow"), deletionTimestamp=in_an_hour), gib=50)
        bench.set_pod(as_pod(borrower("job")), gib=20)
        await asyncio.sleep(4)
        assert evicted(bench) == ["job"]


@on_paused_clock
async def test_a_node_can_opt_out_of_an_agent_that_started_on_an_invalid_config(tmp_path):
    async with bench_in(tmp_path, node("a", SIZE, labels={AGENT_LABEL: "true"}), config="{") as bench:
        await asyncio.sleep(1)
        assert bench.all("status") == [None]


@on_paused_clock
async def test_the_last_valid_config_goes_on_following_the_nodes_labels(tmp_path):
    entry = {
        "selector": {"matchLabels": {"pool": "x"}},
        "evictingConfig": {"evictingMemoryHighWatermark": 40},
    }
    async with bench_in(tmp_path, node(labels=OPT_IN), {"nodesConfig": [entry]}) as bench:
        bench.configure("{")
        seen = []
        for pool in ("x", "y"):
            bench.set_node(node(labels=OPT_IN | {"pool": pool}))
            seen.append(bench.view.settings.watermarks["memory"].high)
    assert seen == [40, 60]
