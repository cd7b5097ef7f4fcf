"""Each cgroup strategy on the real kernel, v1 or v2. `make test-cgroup-v2` boots one with v2."""

import asyncio
import json
import signal
from functools import partial

import pytest

from lab.cgroups import folder_of
from lab.host_files import write_files
from lab.lending import OPT_IN, batch, everything_on, running_pod
from lab.objects import node
from resourcereader.documents.merge import merge
from resourcereader_agent.executor.formats import PAGE_BYTES
from tests.support.agent import as_node
from tests.support.helpers import eventually, run_cli
from tests.support.kernel_node import (
    BURST,
    LIMIT,
    MIB,
    QUOTA,
    SHARES,
    V2_NAMES,
    agent_on,
    differences,
)
from tests.support.qos import BE, BEST_EFFORT, qos, threshold

pytestmark = pytest.mark.kernel


def fixed_quota(percent):
    """On this node of 100 cores, each percent is a quota of 100,000 whatever the machine is doing."""
    return threshold(
        cpuSuppressPolicy="cfsQuota", cpuSuppressThresholdPercent=0, cpuSuppressMinPercent=percent
    )


def levels(item):
    return [folder_of(item), *(folder_of(item, index) for index in range(len(item["spec"]["containers"])))]


async def test_batch_resources_become_shares_quota_and_a_memory_limit(tree, tmp_path):
    job, tiny = running_pod("job", batch(1500, 256), batch(500, 128)), running_pod("tiny", batch(1))
    mixed = running_pod("mixed", batch(1000, 256), {})
    async with agent_on(tree, tmp_path, job, tiny, mixed) as on:
        on.set_node(OPT_IN)
        await on.shows(QUOTA, [*levels(job), *levels(tiny)], [200_000, 150_000, 50_000, 1000, 1000])
        assert on.read(SHARES, *levels(job)) == ([79, 59, 20] if tree.is_v2 else [2048, 1536, 512])
        assert on.read(LIMIT, *levels(job)) == [384 * MIB, 256 * MIB, 128 * MIB]
        assert on.read(QUOTA, *levels(mixed)) == [None, 100_000, None]
        ceiling = on.view.node.capacity["memory"] * 60 // 100 // PAGE_BYTES * PAGE_BYTES
        assert on.read(LIMIT, *levels(mixed)) == [ceiling, 256 * MIB, None]


async def test_with_the_agent_gone_the_kernel_ends_a_borrower_that_allocates_without_end(tree, tmp_path):
    job, owner = running_pod("job", batch(1000)), running_pod("unmarked")
    bystander = tree.run(owner, mib=20)
    async with agent_on(tree, tmp_path, job, restores=False) as on:
        on.view.apply_nodes(
            [(on.view.node, as_node(node("a", {"cpu": "100", "memory": "200Mi"}, labels=OPT_IN)))]
        )
        await on.shows(LIMIT, [folder_of(job)], [120 * MIB])
    # Far past the limit, and yet harmless to the machine if the limit does not hold.
    hog = tree.run(job, script="print('loaded', flush=True)\nheld = [b'x' * (1 << 20) for _ in range(600)]")
    assert (hog.child.wait(120), bystander.child.poll()) == (-signal.SIGKILL, None)


async def test_a_lower_limit_passes_a_burst_and_a_container_that_are_in_its_way(tree, tmp_path):
    job = running_pod("job", batch(2000))
    tree.make(job)
    for folder in levels(job):
        tree.set_quota(folder, 400_000)
        tree.path(folder, V2_NAMES[BURST] if tree.is_v2 else BURST).write_text("300000")
    async with agent_on(tree, tmp_path, job) as on:
        on.set_node(OPT_IN)
        await on.shows(QUOTA, levels(job), [200_000] * 2)
        assert on.read(BURST, *levels(job)) == [200_000] * 2


async def test_suppression_by_quota_goes_under_its_pods_quotas_and_repairs_drift(tree, tmp_path):
    large, small, foreign = (
        running_pod("large", batch(4000)),
        running_pod("small", batch(500)),
        running_pod("x"),
    )
    tree.make(foreign)
    tree.set_quota(folder_of(foreign), 300_000)
    folders = [BEST_EFFORT, *levels(large), folder_of(small), folder_of(foreign)]
    roomy = [500_000, 400_000, 400_000, 50_000, 300_000]
    async with agent_on(tree, tmp_path, large, small, foreign) as on:
        on.set_slo(fixed_quota(5))
        await on.shows(QUOTA, folders, roomy)
        on.set_slo(fixed_quota(1))
        await on.shows(
            QUOTA, folders, [100_000, *roomy[1:]] if tree.is_v2 else [100_000, None, None, 50_000, None]
        )
        tree.set_quota(BEST_EFFORT, None)
        await on.shows(QUOTA, [BEST_EFFORT], [100_000])
        on.set_slo(fixed_quota(5))
        await on.shows(QUOTA, folders, roomy)


async def test_a_suppressed_borrower_really_gets_less(tree, tmp_path):
    hog = running_pod("hog", labels=BE)
    async with agent_on(tree, tmp_path, hog) as on:
        tree.run(hog, spin=True)
        on.set_slo(fixed_quota(0))
        await on.shows(QUOTA, [BEST_EFFORT], [2000])
        await eventually(
            lambda: (usage := on.agent.sampler.cache.latest("hog")) and 0 < usage.millicores < 100
        )


async def test_a_borrower_that_starves_under_the_quota_is_evicted_and_a_large_one_for_memory(tree, tmp_path):
    hog, large = running_pod("hog", batch(4000)), running_pod("large", labels=BE, priority=1)
    async with agent_on(tree, tmp_path, hog, large) as on:
        tree.run(hog, spin=True)
        tree.run(large, mib=30)

        def leaving():
            return {pod.name for pod in on.view.pods.values() if on.agent.evictor.is_leaving(pod)}

        satisfaction = {"cpuEvictBESatisfactionLowerPercent": 40, "cpuEvictBESatisfactionUpperPercent": 75}
        on.set_slo(merge(fixed_quota(0), threshold(**satisfaction)))
        await on.reaches(leaving, {"hog"})
        on.set_slo(threshold(memoryEvictThresholdPercent=0))
        await on.reaches(lambda: "large" in leaving(), True)


async def test_volcanos_throttle_comes_back_after_off_and_on_and_yields_to_the_node_slo(tree, tmp_path):
    async with agent_on(tree, tmp_path) as on:
        for enable in (True, False, True):
            on.configure_volcano(cpuThrottlingConfig={"enable": enable, "cpuThrottlingThreshold": 50})
            await on.reaches(lambda: 4_500_000 < (on.read(QUOTA, BEST_EFFORT)[0] or 0) <= 5_000_000, enable)
        on.set_slo(fixed_quota(1))
        await on.shows(QUOTA, [BEST_EFFORT], [100_000])


async def test_suppression_by_cpuset_moves_every_level_and_frees_pods_that_began_under_it(tree, tmp_path):
    early, late = running_pod("early", labels=BE), running_pod("late", labels=BE)
    async with agent_on(tree, tmp_path, early) as on:
        (every,) = on.cpus(BEST_EFFORT)
        on.set_slo(threshold(cpuSuppressThresholdPercent=0))
        for kept in (min(every), max(every)):
            reserved = ",".join(map(str, every - {kept}))
            on.set_node(
                annotations={"node.koordinator.sh/reservation": json.dumps({"reservedCPUs": reserved})}
            )
            await on.reaches(partial(on.cpus, BEST_EFFORT, *levels(early)), [{kept}] * 3)
        tree.run(late)
        await asyncio.sleep(0.6)
    assert on.cpus(*levels(late)) == [every] * 2


async def test_borrowers_of_every_class_give_way_and_the_kubelet_can_still_write(tree, tmp_path):
    owner, unmarked = running_pod("owner", {"cpu": "1"}), running_pod("unmarked")
    borrowers = [
        running_pod("besteffort", batch(1000)),
        running_pod("burstable", {"cpu": "4"}, labels=BE),
        running_pod("guaranteed", {"cpu": "1", "memory": "1Gi"}, annotations={"volcano.sh/qos-level": "BE"}),
    ]
    folders = [*map(folder_of, [*borrowers, owner, unmarked]), BEST_EFFORT]
    tree.set_shares("kubepods/burstable", 5120)
    async with agent_on(tree, tmp_path, owner, unmarked, *borrowers) as on:
        on.configure_volcano()
        await on.shows(SHARES, folders[:1], [39 if tree.is_v2 else 1024])
        for switch_on in (
            lambda: on.set_slo(qos("cpuQOS", beClass={})),
            lambda: on.configure_volcano("cpuQosConfig"),
        ):
            switch_on()
            await on.shows("cpu.idle", folders, [1, 1, 1, 0, 0, 0])
            tree.set_shares(BEST_EFFORT, 2)
            tree.set_shares("kubepods/burstable", 5120)
            await on.shows(SHARES, ["kubepods/burstable"], [39 if tree.is_v2 else 1024])
            on.set_slo({})
            on.configure_volcano()
            await on.shows("cpu.idle", folders, [0] * 6)
            await on.shows(SHARES, folders[:1], [39 if tree.is_v2 else 1024])


async def test_static_burst_is_held_to_the_quota_and_policy_none_touches_nothing(tree, tmp_path):
    web = running_pod("web", {"cpu": "2"}, {"cpu": "500m"})
    modest = running_pod(
        "modest", {"cpu": "1"}, annotations={"koordinator.sh/cpuBurst": '{"cpuBurstPercent": 50}'}
    )
    volcano = {"volcano.sh/enable-quota-burst": "true", "volcano.sh/quota-burst-time": "20000"}
    annotated = running_pod("annotated", {"cpu": "1"}, annotations=volcano)
    folders = [*levels(web), *levels(modest), *levels(annotated)]
    async with agent_on(tree, tmp_path, web, modest, annotated) as on:
        tree.set_quota(folder_of(web, 0), 150_000)
        on.configure_volcano("cpuBurstConfig")
        await on.shows(BURST, folders, [0] * 5 + [20_000] * 2)
        assert on.read(QUOTA, folder_of(web, 0)) == [150_000]
        tree.set_quota(folder_of(web, 0), 200_000)
        on.set_slo({"cpuBurstStrategy": {"policy": "cpuBurstOnly"}})
        await on.shows(BURST, folders, [250_000, 200_000, 50_000, 50_000, 50_000, 100_000, 100_000])


async def test_a_throttled_container_is_scaled_up_with_its_pod_and_down_on_overload(tree, tmp_path):
    web = running_pod("web", {"cpu": "50m"}, {"cpu": "1"})
    async with agent_on(tree, tmp_path, web) as on:
        tree.run(web, spin=True)
        policy = {"policy": "auto", "cfsQuotaBurstPercent": 200}
        on.set_slo({"cpuBurstStrategy": policy})
        await on.shows(QUOTA, levels(web), [110_000, 10_000, 100_000])
        on.set_slo({"cpuBurstStrategy": policy | {"sharePoolThresholdPercent": 0}})
        await on.shows(QUOTA, levels(web), [105_000, 5000, 100_000])


async def test_memory_qos_reaches_all_three_levels_or_is_reported_as_unsupported(tree, tmp_path):
    web = running_pod("web", {"memory": "64Mi"}, {"memory": "32Mi"})
    web["spec"]["containers"][0]["resources"]["limits"]["memory"] = "128Mi"
    folders = ["kubepods", "kubepods/burstable", *levels(web)]
    async with agent_on(tree, tmp_path, web) as on:
        on.set_slo(
            qos("memoryQOS", lsClass={"minLimitPercent": 50, "lowLimitPercent": 100, "throttlingPercent": 50})
        )
        if not tree.is_v2:
            await on.reaches(
                lambda: set(on.agent.qos.context.unsupported), {"memory.min", "memory.low", "memory.high"}
            )
            assert not on.agent.qos.context.executor.writes
            return
        await on.shows("memory.min", folders, [48 * MIB] * 3 + [32 * MIB, 16 * MIB])
        assert on.read("memory.low", *folders) == [96 * MIB] * 3 + [64 * MIB, 32 * MIB]
        assert on.read("memory.high", *folders) == [None] * 3 + [96 * MIB, 32 * MIB]


async def test_host_applications_get_the_shared_cpus_or_give_way(tree, tmp_path):
    folders = ["host-latency-sensitive/proxy", "host-best-effort/backup"]
    for folder in folders:
        tree.make_folder(folder)
    async with agent_on(tree, tmp_path) as on:
        (every,) = on.cpus(folders[0])
        on.set_node(
            annotations={"node.koordinator.sh/system-qos-resource": json.dumps({"cpuset": str(min(every))})}
        )
        on.set_slo(qos("cpuQOS", beClass={}) | {"hostApplications": everything_on()["hostApplications"]})
        await on.shows("cpu.idle", folders, [0, 1])
        assert on.cpus(*folders) == [every - {min(every)}, every]


async def test_agent_restore_undoes_everything_also_in_a_pod_that_began_after_the_agent_ended(tree, tmp_path):
    pods = [running_pod("job", batch(1000, 256)), running_pod("web", {"cpu": "1", "memory": "64Mi"})]
    late = running_pod("late")
    async with agent_on(tree, tmp_path, *pods, restores=False) as on:
        before, (every,) = tree.settings(), on.cpus(BEST_EFFORT)
        on.set_node(
            annotations={"node.koordinator.sh/reservation": json.dumps({"reservedCPUs": str(min(every))})}
        )
        on.set_slo(everything_on())
        await on.shows("cpu.idle", [folder_of(pods[0])], [1])
        await on.reaches(lambda: min(every) in on.cpus(BEST_EFFORT)[0], False)
    tree.run(late)
    result = run_cli("agent-restore", "--host-root", tree.host_root, "--state-dir", tmp_path / "state")
    assert result.returncode == 0, result.stderr
    assert differences(before, tree.settings()) == {}
    assert on.cpus(*levels(late)) == [every] * 2


def test_agent_check_says_what_this_kernel_has_and_why_not(tree, tmp_path):
    write_files(tree.host_root, {"proc/cpuinfo": "flags: cat_l3"})
    check = ("agent-check", "--host-root", tree.host_root, "--state-dir", tmp_path / "state", "-o", "json")
    shown = json.loads(run_cli(*check).stdout)
    reasons = {each["name"]: each["reason"] for each in shown["features"]}
    assert (shown["cgroups"], shown["driver"]) == ("v2" if tree.is_v2 else "v1", "cgroupfs")
    assert reasons["batch limits"] == reasons["CPU suppress by cpuset"] == ""
    assert reasons["memory QoS"] == ("" if tree.is_v2 else "no memory.min, which needs cgroup v2")
    assert "not mounted" in reasons["resctrl"]
    assert reasons["journal"] == reasons["CPU manager state"] == ""

    write_files(tmp_path, {"state/journal.jsonl": '{"vers'})
    write_files(tree.host_root, {"var/lib/kubelet/cpu_manager_state": '{"policy'})
    reasons = {each["name"]: each["reason"] for each in json.loads(run_cli(*check).stdout)["features"]}
    assert "journal.jsonl: line 1: is damaged" in reasons["journal"]
    assert "cpu_manager_state: is damaged" in reasons["CPU manager state"]
