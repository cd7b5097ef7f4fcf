"""Nothing that a borrower writes gives it anything. On a pretend node of 10 cores and 100 GiB."""

import json

import pytest

from lab.cgroups import folder_of
from lab.lending import OPT_IN, batch, running_pod
from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.usage.metric_cache import OWNERS
from tests.support.agent import GIB
from tests.support.helpers import on_paused_clock
from tests.support.qos import BE, file_node, qos, rounds, seen, threshold

STATIC = {"kubernetes.io/config.source": "file", "kubernetes.io/config.hash": "x"}
CONSENT = {"koordinator.sh/eviction-enabled": "true"}
MIRROR = "kubernetes.io/config.mirror"


def enabled(*sections):
    return {"globalConfig": {name: {"enable": True} for name in sections}}


@pytest.mark.parametrize("marks", [BE, {}], ids=["a borrower", "an unmarked pod"])
@on_paused_clock
async def test_a_forged_mirror_reaches_neither_an_owners_cgroup_nor_its_usage(tmp_path, marks):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        owner = on.start(running_pod("owner"), gib=20)
        wishes = STATIC | {
            MIRROR: "owner",
            "koordinator.sh/memoryQOS": '{"throttlingPercent": 1, "oomKillGroup": 1}',
        }
        forger = running_pod("forger", batch(100, 1) if marks else {}, labels=marks, annotations=wishes)
        before = on.files()
        on.bench.view.apply_pods([(None, seen(forger))])
        await rounds(5)
        assert on.files() == before
        on.start(forger, gib=1)
        await rounds(5)
        assert (on.read(owner, "memory.max"), on.read(owner, "memory.oom.group")) == ("max", "0")
        assert on.context.usage.latest("forger").memory_bytes == GIB
        assert on.context.usage.latest(OWNERS).memory_bytes == (20 if marks else 21) * GIB


@on_paused_clock
async def test_a_real_static_pod_is_found_by_its_containers_and_its_mirror_is_not_evicted(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        real = running_pod("hash", batch(100, 64))
        on.make(folder_of(real))
        on.make(folder_of(real, 0))
        on.bench.host.loads[folder_of(real)] = (0, 70 * GIB)
        mirror = real | {"metadata": {"name": "mirror", "annotations": STATIC | {MIRROR: "hash"}}}
        on.bench.view.apply_pods([(None, seen(mirror))])
        await rounds(6)
        assert (on.read(real, "memory.max"), on.evicted) == (str(64 << 20), [])
        assert on.bench.all("taint") == []


@pytest.mark.parametrize("slo", [{}, threshold()], ids=["watermark", "BEMemoryEvict"])
@pytest.mark.parametrize(
    "claim",
    [
        {"annotations": STATIC},
        {"annotations": STATIC | {MIRROR: "x"}},
        {"priority": 2_000_001_000},
        {"annotations": {"koordinator.sh/eviction-policy": "[]"}},
    ],
    ids=["source", "mirror", "priority", "policy"],
)
@on_paused_clock
async def test_no_claim_makes_a_borrower_unevictable(tmp_path, slo, claim):
    async with file_node(tmp_path, slo, OPT_IN) as on:
        on.start(running_pod("claimant", batch(100), **claim), gib=10)
        on.start(running_pod("plain", batch(100)), gib=1)
        on.start(running_pod("unmarked"), gib=75)
        await rounds(5)
        assert sorted(on.evicted) == ["claimant", "plain"]


@pytest.mark.parametrize(
    ("load", "overrides", "deleted"),
    [((0, 70), True, [("guarded", 15)]), ((0, 70), False, []), ((9000, 0), True, [])],
    ids=["memory", "opted out", "cpu"],
)
@on_paused_clock
async def test_a_budget_delays_a_memory_eviction_and_does_not_prevent_it(tmp_path, load, overrides, deleted):
    async with file_node(tmp_path, labels=OPT_IN, override_budgets=overrides, cpu_pressure_seconds=1) as on:
        on.start(running_pod("guarded", batch(100)), 500, 10)
        on.start(running_pod("other", batch(100), priority=1), 100, 1)
        on.bench.refusing.add("guarded")
        on.bench.owners_use(*load)
        await rounds(15)
        assert (on.evicted, on.bench.all("delete")) == (["other"], [])
        await rounds(25)
        assert on.bench.all("delete") == deleted


@on_paused_clock
async def test_cpu_pressure_of_its_own_making_does_not_save_a_borrower_with_a_budget(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN, cpu_pressure_seconds=1) as on:
        on.start(running_pod("guarded", batch(100)), 9500, 10)
        on.bench.refusing.add("guarded")
        await rounds(8)
        on.bench.owners_use(0, 70)
        await rounds(40)
        assert on.bench.all("delete") == [("guarded", 15)]


@on_paused_clock
async def test_a_budget_holds_where_requests_are_high_and_memory_is_not_short(tmp_path):
    gates = {"memoryAllocatableEvictThresholdPercent": 110, "allocatableEvictPriorityThreshold": 5999}
    async with file_node(tmp_path, threshold(**gates), OPT_IN) as on:
        on.start(running_pod("job", batch(100, 90 << 10), labels=CONSENT), gib=1)
        on.bench.refusing.add("job")
        await rounds(70)
        assert ("default/job", "EvictionFailed") in on.bench.all("event")
        assert on.bench.all("delete") == []


@on_paused_clock
async def test_no_owner_goes_in_place_of_a_leaving_borrower_that_the_rule_cannot_hurry(tmp_path):
    options = QosOptions(feature_gates={"BEMemoryEvict": False})
    async with file_node(tmp_path, threshold(evictEnabledPriorityThreshold=7999), qos=options) as on:
        on.start(running_pod("mid", {"cpu": "1"}, labels=CONSENT, priority=7000), gib=20)
        job = on.start(running_pod("job", batch(100)), gib=20)
        await rounds()
        assert await on.context.evictor.evict(seen(job), "a plugin says so")
        on.bench.owners_use(0, 35)
        await rounds(10)
        assert on.bench.all("evict") == [("job", 30)]


@on_paused_clock
async def test_an_owners_budget_always_holds(tmp_path):
    async with file_node(tmp_path, threshold(evictEnabledPriorityThreshold=7999), OPT_IN) as on:
        on.start(running_pod("mid", {"cpu": "1"}, labels=CONSENT, priority=7000), gib=80)
        on.bench.refusing.add("mid")
        await rounds(45)
        assert (("default/mid", "EvictionFailed") in on.bench.all("event"), on.bench.all("delete")) == (
            True,
            [],
        )


@on_paused_clock
async def test_an_hour_of_grace_is_cut_short_when_memory_runs_out_and_before_another_pod_goes(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN, cpu_pressure_seconds=1) as on:
        on.start(running_pod("slow", batch(100), terminationGracePeriodSeconds=3600), 9000, 10)
        await rounds(6)
        on.start(running_pod("lower", batch(100), priority=-1), 0, 10)
        on.bench.owners_use(0, 45)
        await rounds(10)
        assert on.bench.all("evict") == [("slow", 3600), ("slow", 15)]


@pytest.mark.parametrize(
    ("resources", "by_kubelet", "limit"),
    [
        (batch(100), "max", 60 * GIB),
        ({"cpu": "1"}, "max", 60 * GIB),
        (batch(100, 90 << 10), "max", 60 * GIB),
        (batch(100, 1024), "max", GIB),
        ({"cpu": "1", "memory": "90Gi"}, 90 * GIB, 60 * GIB),
        ({"cpu": "1", "memory": "2Gi"}, 2 * GIB, 2 * GIB),
    ],
)
@on_paused_clock
async def test_every_borrower_is_under_a_memory_ceiling_and_no_owner_is(
    tmp_path, resources, by_kubelet, limit
):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        job = on.start(running_pod("job", resources, labels=BE), files={"memory.max": str(by_kubelet)})
        owner = on.start(running_pod("unmarked"))
        await rounds()
        assert on.read(job, "memory.max") == str(limit)
        assert {on.read(each, "memory.max") for each in (owner, "kubepods/besteffort", "kubepods")} == {"max"}


@pytest.mark.parametrize(
    ("annotations", "file"),
    [
        ({"koordinator.sh/memoryQOS": '{"policy": "auto", "minLimitPercent": 100}'}, "memory.min"),
        ({"volcano.sh/colocation-config": '{"memoryQos": {"lowRatio": 100}}'}, "memory.low"),
        ({"volcano.sh/enable-quota-burst": "true"}, "cpu.max.burst"),
        ({"koordinator.sh/cpuBurst": '{"policy": "auto"}'}, "cpu.max.burst"),
    ],
)
@on_paused_clock
async def test_an_annotation_that_helps_an_owner_does_not_help_a_borrower(tmp_path, annotations, file):
    async with file_node(
        tmp_path, labels=OPT_IN, config=enabled("memoryQosV2Config", "cpuBurstConfig")
    ) as on:
        resources, files = {"cpu": "1", "memory": "1Gi"}, {"cpu.max": "100000 100000"}
        owner = on.start(running_pod("owner", resources, annotations=annotations), files=files)
        job = on.start(running_pod("job", resources, labels=BE, annotations=annotations), files=files)
        await rounds()
        assert [on.read(job, file), on.read(job, file, 0)] == ["0", "0"]
        assert on.read(owner, file, 0) != "0"


@on_paused_clock
async def test_a_borrower_cannot_annotate_its_way_to_cpu_weight_or_out_of_throttling(tmp_path):
    async with file_node(tmp_path, qos("memoryQOS", beClass={"throttlingPercent": 50}), OPT_IN) as on:
        spec = {"containers": {"c0": {"requests": batch(64_000)}}}
        wishes = {
            "node.koordinator.sh/extended-resource-spec": json.dumps(spec),
            "koordinator.sh/memoryQOS": '{"policy": "none"}',
        }
        job = on.start(running_pod("job", labels=BE, annotations=wishes), files={"cpu.weight": "1"})
        await rounds()
        assert (on.read(job, "cpu.weight"), on.read(job, "memory.high", 0)) == ("1", str(50 * GIB))


@pytest.mark.parametrize(("needed", "victims"), [(14, ["large"]), (2.4, ["small0", "small1"])])
@on_paused_clock
async def test_small_borrowers_are_spared_if_a_large_one_must_go_anyway(tmp_path, needed, victims):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        for index in range(3):
            on.start(running_pod(f"small{index}", batch(100)), gib=1.25)
        on.start(running_pod("large", batch(100), priority=9), gib=19)
        on.bench.owners_use(0, 58 + needed - 22.75)
        await rounds(10)
        assert on.evicted == victims


@pytest.mark.parametrize(
    "group",
    [
        "kubelet/kubepods/besteffort/podjob",
        "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-podjob.slice",
    ],
    ids=["cgroupfs", "systemd"],
)
@on_paused_clock
async def test_kinds_cgroup_root_is_found_with_no_flag(tmp_path, group):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        on.make(group)
        on.bench.host.loads[group] = (0, 70 * GIB)
        on.bench.view.apply_pods([(None, seen(running_pod("job", batch(100, 64))))])
        await rounds(6)
        assert (on.read(group, "memory.max"), on.evicted) == (str(64 << 20), ["job"])


@pytest.mark.parametrize(("labels", "evicted"), [({"offloading.liqo.io/origin": "rome"}, ["job"]), ({}, [])])
@on_paused_clock
async def test_a_peers_borrower_cannot_become_an_owner_by_dropping_its_mark(tmp_path, labels, evicted):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        on.start(marked := running_pod("job", labels=labels | BE), gib=1)
        await rounds(2)
        on.bench.view.apply_pods([(seen(marked), seen(running_pod("job", labels=labels)))])
        on.bench.host.loads[folder_of(marked)] = (0, 70 * GIB)
        await rounds(6)
        assert on.evicted == evicted


@on_paused_clock
async def test_a_grace_period_whose_end_overflows_is_cut(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        job = running_pod("job", batch(100, 64))
        job["metadata"] |= {"deletionTimestamp": "1759-04-29T00:00:00Z", "deletionGracePeriodSeconds": 10**10}
        on.start(job, gib=70)
        await rounds(6)
        assert on.evicted == ["job"]
