"""The writing strategies, where exact loads, time, vendor kernels or missing hardware need plain files."""

import json
import logging
import os
import shutil

import pytest

from lab.cgroups import folder_of
from lab.host_files import HOST_WIDE, write_files
from lab.lending import OPT_IN, batch, everything_on, running_pod
from tests.support.agent import GIB
from tests.support.helpers import on_paused_clock
from tests.support.qos import BE, BEST_EFFORT, file_node, qos, rounds, seen, threshold

BY_QUOTA = threshold(cpuSuppressPolicy="cfsQuota")
THROTTLING = {"globalConfig": {"cpuThrottlingConfig": {"enable": True}}}


def volcano(*sections):
    return {"globalConfig": {name: {"enable": True} for name in sections}}


@on_paused_clock
async def test_a_node_that_has_not_opted_in_is_not_touched_whatever_its_pods_ask(tmp_path):
    wishes = {
        "koordinator.sh/cpuBurst": '{"policy": "auto"}',
        "koordinator.sh/memoryQOS": '{"minLimitPercent": 9}',
    }
    config = volcano("cpuQosConfig", "cpuBurstConfig", "cpuThrottlingConfig")
    async with file_node(tmp_path, config=config, state_dir=tmp_path / "state") as on:
        on.start(running_pod("job", batch(1000, 64)))
        on.path(
            on.start(running_pod("web", {"cpu": "1", "memory": "1Gi"}, annotations=wishes)), "cpu.max", 0
        ).write_text("100000 100000")
        before = on.files()
        await rounds()
        assert on.files() == before
        assert not (tmp_path / "state").exists()


@pytest.mark.parametrize("dry_run", [True, False])
@on_paused_clock
async def test_everything_on_and_off_again_leaves_each_file_as_it_was(tmp_path, caplog, dry_run):
    caplog.set_level(logging.INFO)
    async with file_node(tmp_path, dry_run=dry_run, state_dir=tmp_path / "state") as on:
        write_files(on.root, HOST_WIDE)
        on.start(running_pod("job", batch(1000, 64)), 500, files={"cgroup.threads": "7"})
        on.start(running_pod("web", {"cpu": "1", "memory": "1Gi"}), files={"cpu.max": "100000 100000"})
        before = on.files()
        on.set_slo(everything_on())
        await rounds(5)
        writes = on.context.executor.writes.total()
        await rounds(130)
        assert on.context.executor.writes.total() == writes > 20
        assert ("dry run: BatchResource: pod default/job" in caplog.text) == (on.files() == before) == dry_run
        on.set_slo({})
        await rounds()
        features = str(on.root / "sys/kernel/debug/sched/features")
        assert on.files()[features].endswith("NO_NEXT_BUDDY")
        assert on.files() | {features: ""} == before | {features: ""}
        assert (tmp_path / "state").exists() != dry_run


@on_paused_clock
async def test_the_quota_follows_the_owners_and_an_exited_pod_is_not_taken_for_the_system(tmp_path):
    async with file_node(tmp_path, BY_QUOTA) as on:
        web, job = (
            on.start(running_pod("web", {"cpu": "4"}), 2000),
            on.start(running_pod("job", labels=BE), 3000),
        )
        unmarked = on.start(running_pod("unmarked"), 1000)
        on.bench.owners_use(500, 0)
        await rounds(6)
        assert on.read(BEST_EFFORT, "cpu.max") == "400000"
        for gone in (job, unmarked):
            on.stop(gone)
            del on.bench.host.loads[folder_of(gone)]
            shutil.rmtree(on.path(gone, ""))
            for _ in range(20):
                await rounds(0.25)
                assert int(on.read(BEST_EFFORT, "cpu.max")) >= 400_000
        on.use(web, 5000)
        await rounds(2.1)
        assert on.read(BEST_EFFORT, "cpu.max") == "100000"
        on.bench.frozen = True
        on.use(web, 0)
        await rounds(10)
        assert on.read(BEST_EFFORT, "cpu.max") == "100000"


@on_paused_clock
async def test_volcanos_throttle_counts_each_owner_once_and_best_effort_not_at_all(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        on.start(running_pod("burstable", {"cpu": "1"}), 2000)
        on.start(running_pod("guaranteed", {"cpu": "1", "memory": "1Gi"}), 1000)
        on.start(running_pod("besteffort"), 2000)
        await rounds()
        on.bench.configure(THROTTLING)
        await rounds()
        assert on.read(BEST_EFFORT, "cpu.max") == "500000"


@on_paused_clock
async def test_changing_the_policy_undoes_the_other_and_host_applications_count_by_class(tmp_path):
    yarn = {
        "name": "yarn",
        "qos": "BE",
        "cgroupPath": {"base": "KubepodsBesteffort", "relativePath": "yarn/"},
    }
    applications = {"hostApplications": [yarn, {"name": "backup", "qos": "BE"}]}
    async with file_node(tmp_path, BY_QUOTA | applications) as on:
        on.bench.host.loads |= {f"{BEST_EFFORT}/yarn": (3000, 0), "host-best-effort/backup": (2500, 0)}
        await rounds(10)
        assert on.read(BEST_EFFORT, "cpu.max") == "400000"
        on.set_slo(threshold() | applications)
        await rounds()
        assert (on.read(BEST_EFFORT, "cpu.max"), on.read(BEST_EFFORT, "cpuset.cpus")) == ("max", "0-3")


@on_paused_clock
async def test_under_a_static_kubelet_only_containers_move_and_pinned_cpus_are_avoided(tmp_path):
    state = {"policyName": "static", "defaultCpuSet": "2-9", "entries": {"uid": {"app": "1"}}}
    claim = {"scheduling.koordinator.sh/resource-status": '{"cpuset": "2"}'}
    async with file_node(tmp_path, threshold(cpuSuppressThresholdPercent=30)) as on:
        write_files(on.root, {"var/lib/kubelet/cpu_manager_state": json.dumps(state)})
        on.start(
            running_pod("lse", {"cpu": "1"}, labels={"koordinator.sh/qosClass": "LSE"}, annotations=claim)
        )
        job = on.start(running_pod("job"))
        await rounds()
        assert [
            on.read(*each)
            for each in ((BEST_EFFORT, "cpuset.cpus"), (job, "cpuset.cpus"), (job, "cpuset.cpus", 0))
        ] == ["", "", "3-5"]
        greedy = {"scheduling.koordinator.sh/resource-status": '{"cpuset": "3-8"}'}
        on.start(running_pod("greedy", labels={"koordinator.sh/qosClass": "LSE"}, annotations=greedy))
        await rounds()
        assert on.read(job, "cpuset.cpus", 0) == "3-5"


@on_paused_clock
async def test_batch_limits_arrive_with_the_cgroup_and_a_container_without_an_id_gets_none(tmp_path):
    job = running_pod("job", batch(1000, 64), batch(300_000, 64))
    job["spec"]["initContainers"] = [{"name": "init", "resources": {"limits": batch(10, 512)}}]
    pending = job | {
        "status": {"phase": "Pending", "qosClass": "BestEffort", "containerStatuses": [{"name": "c0"}]}
    }
    async with file_node(tmp_path, labels=OPT_IN) as on:
        on.bench.view.apply_pods([(None, seen(pending))])
        await rounds()
        on.make(folder_of(job))
        await rounds(0.5)
        assert [on.read(job, file) for file in ("cpu.weight", "cpu.max", "memory.max")] == [
            "10000",
            "30100000",
            str(512 << 20),
        ]
        on.start(job)
        await rounds(61)
        assert [on.read(job, "memory.max"), on.read(job, "cpu.weight", 0)] == [str(128 << 20), "39"]


@on_paused_clock
async def test_a_batch_limit_never_lifts_an_ordinary_one_and_may_come_from_an_annotation(tmp_path):
    spec = {"containers": {"c0": {"requests": batch(500), "limits": batch(700)}}}
    annotations = {"node.koordinator.sh/extended-resource-spec": json.dumps(spec)}
    async with file_node(tmp_path, labels=OPT_IN) as on:
        both = on.start(running_pod("both", {"cpu": "100m"} | batch(4000)))
        annotated = on.start(running_pod("annotated", labels=BE, annotations=annotations))
        await rounds()
        assert [on.read(each, "cpu.max", 0) for each in (both, annotated)] == ["10000", "70000"]


@on_paused_clock
async def test_under_systemd_only_the_borrowers_own_scope_is_written(tmp_path):
    job = running_pod("a-b", batch(1000))
    slices = "kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-pod"
    own = [f"{slices}a_b.slice", f"{slices}a_b.slice/cri-containerd-a-b-c0.scope"]
    async with file_node(tmp_path, labels=OPT_IN) as on:
        for folder in (*own, f"{own[0]}/cri-containerd-sandbox.scope", f"{slices}other.slice"):
            on.make(folder)
        before = on.files()
        on.bench.view.apply_pods([(None, seen(job))])
        await rounds()
        changed = {path for path, text in on.files().items() if before[path] != text}
        limits = {str(on.path(folder, file)) for folder in own for file in ("cpu.weight", "cpu.max")}
        assert changed == limits | {str(on.path(own[0], "memory.max"))}


@on_paused_clock
async def test_a_class_forgets_its_last_pod_and_never_gets_the_oom_group(tmp_path):
    settings = {"minLimitPercent": 100, "oomKillGroup": 1}
    async with file_node(tmp_path, qos("memoryQOS", lsrClass=settings, lsClass=settings, beClass={})) as on:
        web = on.start(running_pod("web", {"memory": "1Gi"}))
        on.start(running_pod("db", {"cpu": "1", "memory": "2Gi"}))
        job = on.start(running_pod("job", batch(1, 64)), files={"memory.oom.group": "1"})
        await rounds()
        groups = ("kubepods", "kubepods/burstable")
        assert [int(on.read(each, "memory.min")) for each in groups] == [3 * GIB, GIB]
        assert [on.read(each, "memory.oom.group") for each in (*groups, web, job)] == ["0", "0", "1", "1"]
        on.stop(web)
        await rounds()
        assert [int(on.read(each, "memory.min")) for each in groups] == [2 * GIB, 0]


@pytest.mark.parametrize(
    ("annotation", "least", "low"),
    [
        ('{"policy": "none", "lowLimitPercent": 75}', 0, 0),
        ('{"policy": "auto", "lowLimitPercent": 75}', 0, 75),
        ('{"lowLimitPercent": 75}', 50, 75),
        ('{"lowLimitPercent": 750}', 50, 0),
        ("{", 50, 0),
    ],
)
@on_paused_clock
async def test_a_pods_own_memory_policy_goes_over_its_classs(tmp_path, annotation, least, low):
    async with file_node(tmp_path, qos("memoryQOS", lsClass={"minLimitPercent": 50})) as on:
        web = on.start(
            running_pod("web", {"memory": "100Mi"}, annotations={"koordinator.sh/memoryQOS": annotation})
        )
        await rounds()
        assert [int(on.read(web, file, 0)) >> 20 for file in ("memory.min", "memory.low")] == [least, low]


@on_paused_clock
async def test_the_agents_own_container_is_left_out_since_the_kernel_would_refuse_the_write(tmp_path):
    own = running_pod("agent", {"memory": "1Gi"})
    async with file_node(tmp_path, qos("memoryQOS", lsClass={"minLimitPercent": 100})) as on:
        on.make(folder_of(own, 0), **{"cgroup.procs": f"{os.getpid()}\n"})
        on.start(own)
        await rounds()
        assert (on.read(own, "memory.min"), on.read(own, "memory.min", 0)) == (str(1 << 30), "0")


@on_paused_clock
async def test_volcanos_memory_ratios_reach_the_ancestors_and_an_omitted_high_is_no_throttle(tmp_path):
    def annotated(name, **ratios):
        annotations = {"volcano.sh/colocation-config": json.dumps({"memoryQos": ratios})}
        return on.start(running_pod(name, {"memory": "100Mi"}, annotations=annotations))

    async with file_node(tmp_path, labels=OPT_IN, config=volcano("memoryQosV2Config")) as on:
        low, high = annotated("low", lowRatio=40), annotated("high", highRatio=80)
        await rounds()
        assert [on.read(each, "memory.high", 0) for each in (low, high)] == ["max", str(80 << 20)]
        assert {on.read(each, "memory.low") for each in (low, "kubepods/burstable", "kubepods")} == {
            str(40 << 20)
        }


@on_paused_clock
async def test_vendor_files_are_used_where_they_exist(tmp_path):
    vendor = dict.fromkeys(
        ("cpu.qos_level", "memory.qos_level", "cpu.bvt_warp_ns", "memory.wmark_min_adj"), "0"
    )
    each = {"cpuQOS": {"enable": True}, "memoryQOS": {"enable": True}}
    slo = {"resourceQOSStrategy": {"lsrClass": each, "beClass": each}}
    async with file_node(tmp_path, slo, OPT_IN, volcano("cpuQosConfig", "memoryQosConfig")) as on:
        job = on.start(running_pod("job", labels=BE), files=vendor)
        marks = {"labels": {"koordinator.sh/qosClass": "LSE"}, "annotations": {"volcano.sh/qos-level": "LC"}}
        db = on.start(running_pod("db", {"cpu": "1"}, **marks), files=vendor)
        await rounds()
        assert [on.read(job, file) for file in vendor] == ["-1", "-1", "-1", "50"]
        assert [on.read(db, file) for file in vendor] == ["2", "0", "2", "-25"]
        assert on.read(job, "cpu.qos_level", 0) == "-1"


@on_paused_clock
async def test_the_limiter_ends_a_long_burst_and_a_resize_moves_the_base(tmp_path):
    slo = {"cpuBurstStrategy": {"policy": "cfsQuotaBurstOnly", "cfsQuotaBurstPercent": 200}}
    async with file_node(tmp_path, slo) as on:
        web = on.start(running_pod("web", {"cpu": "1"}), files={"cpu.max": "100000 100000"})

        async def throttled_for(seconds):
            for _ in range(seconds):
                periods = int(on.context.clock())
                on.path(web, "cpu.stat", 0).write_text(
                    f"usage_usec {periods * 2_000_000}\nnr_throttled {periods}\n"
                )
                on.path(web, "memory.stat", 0).write_text("anon 0\n")
                await rounds(1)
            return on.read(web, "cpu.max"), on.read(web, "cpu.max", 0)

        assert await throttled_for(10) == ("200000", "200000")
        for container in (None, 0):
            on.path(web, "cpu.max", container).write_text("50000 100000")
        on.use(running_pod("web", {"cpu": "500m"}))
        assert await throttled_for(70) == ("100000", "100000")
        on.set_slo({"cpuBurstStrategy": slo["cpuBurstStrategy"] | {"cfsQuotaBurstPeriodSeconds": 5}})
        assert await throttled_for(15) == ("50000", "50000")


@on_paused_clock
async def test_a_resize_to_the_very_quota_that_was_scaled_to_is_not_undone(tmp_path):
    async with file_node(
        tmp_path, {"cpuBurstStrategy": {"policy": "auto", "cfsQuotaBurstPercent": 200}}
    ) as on:
        web = on.start(running_pod("web", {"cpu": "1"}), files={"cpu.max": "100000 100000"})
        for periods in range(10):
            on.path(web, "cpu.stat", 0).write_text(f"nr_throttled {periods}")
            await rounds(1)
        on.use(running_pod("web", {"cpu": "2"}))
        await rounds()
        on.set_slo({})
        await rounds()
        assert [on.read(web, "cpu.max", level) for level in (None, 0)] == ["200000"] * 2


@on_paused_clock
async def test_resctrl_groups_get_both_schemata_once_and_their_threads(tmp_path):
    slo = qos(
        "resctrlQOS",
        beClass={"mbaPercent": 81},
        lsrClass={"catRangeStartPercent": 10, "catRangeEndPercent": 50},
    )
    async with file_node(tmp_path, slo) as on:
        write_files(on.root, HOST_WIDE)
        job = on.start(running_pod("job", labels=BE), files={"cgroup.threads": ""})
        on.make(f"{folder_of(job)}/sandbox", **{"cgroup.threads": "9\n0\n"})
        on.path(job, "cgroup.threads", 0).write_text("12\n11\n")
        on.start(
            running_pod("lse", labels={"koordinator.sh/qosClass": "LSE"}), files={"cgroup.threads": "20"}
        )
        on.start(
            running_pod("own", annotations={"node.koordinator.sh/resctrl": "{}"}),
            files={"cgroup.threads": "30"},
        )
        await rounds(130)
        resctrl = on.root / "sys/fs/resctrl"
        assert (resctrl / "BE/schemata").read_text() == "L3:0=f;2=f;\nMB:0=90;2=90;\n"
        assert (resctrl / "LSR/schemata").read_text().startswith("L3:0=3c;2=3c;")
        assert [(resctrl / group / "tasks").read_text().split() for group in ("BE", "LSR")] == [
            ["9", "11", "12"],
            ["20"],
        ]
        assert on.context.executor.writes["RdtResctrl"] == 4
        assert not (resctrl / "LS").exists()


@on_paused_clock
async def test_system_settings_out_of_range_or_missing_are_reported_and_not_written(tmp_path):
    system = {"minFreeKbytesFactor": 100, "watermarkScaleFactor": 5, "memcgReapBackGround": 1}
    async with file_node(
        tmp_path, {"systemStrategy": system | {"schedFeatures": {"PLACE_LAG": False, "X": True}}}
    ) as on:
        write_files(on.root, HOST_WIDE)
        await rounds()
        assert [
            (on.root / "proc/sys/vm" / name).read_text()
            for name in ("min_free_kbytes", "watermark_scale_factor")
        ] == ["1048576\n", "10\n"]
        assert (on.root / "sys/kernel/debug/sched/features").read_text().split()[-1] == "NO_PLACE_LAG"
        assert set(on.context.unsupported) == {
            "watermark_scale_factor of 5",
            "reap_background",
            "sched feature X",
        }


@on_paused_clock
async def test_what_cannot_be_done_is_reported_once_and_the_agent_stays_ready(tmp_path, caplog):
    slo = {"resourceQOSStrategy": {"beClass": {"blkioQOS": {"enable": True}, "resctrlQOS": {"enable": True}}}}
    async with file_node(tmp_path, slo, OPT_IN, volcano("networkQosConfig")) as on:
        await rounds(10)
        assert sorted(message.partition(" is unsupported")[0] for message in caplog.messages) == [
            "RdtResctrl",
            "block I/O QoS",
            "network QoS",
        ]
        assert await on.bench.agent.why_not_ready() is None
