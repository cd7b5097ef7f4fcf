"""What systemd, the kubelet and crun do to cgroups, on plain files. `make e2e` has the real ones."""

import pytest

from lab.cgroups import folder_of
from lab.lending import OPT_IN, batch, running_pod
from tests.support.agent import GIB
from tests.support.helpers import on_paused_clock
from tests.support.qos import file_node, qos, rounds, seen

PRIORITY = qos("cpuQOS", beClass={})
GROUP = "kubepods.slice/kubepods-besteffort.slice"


def start_under_crio(on, item):
    """Returns the container's scope, in which crun has made `container`."""
    item["status"]["containerStatuses"][0]["containerID"] = "cri-o://0a1b"
    qos_class, uid = item["status"]["qosClass"].lower(), item["metadata"]["uid"]
    of_pod = f"kubepods.slice/kubepods-{qos_class}.slice/kubepods-{qos_class}-pod{uid}.slice"
    scope = f"{of_pod}/crio-0a1b.scope"
    for folder in (of_pod, scope, f"{scope}/container"):
        on.make(folder)
    on.bench.host.loads[of_pod] = (0, 0)
    on.bench.view.apply_pods([(None, seen(item))])
    return scope


@pytest.mark.parametrize("container", [None, 0])
@on_paused_clock
async def test_a_borrowers_limits_are_back_within_a_round_and_are_not_written_otherwise(tmp_path, container):
    async with file_node(tmp_path, PRIORITY) as on:
        job = on.start(running_pod("job", batch(500, 64)))
        await rounds(4.5)
        limited, writes = on.files(), on.context.executor.writes.total()
        await rounds(3)
        assert on.context.executor.writes.total() == writes
        for file in ("memory.max", "cpu.max"):
            on.path(job, file, container).write_text("max 100000" if file == "cpu.max" else "max")
        assert on.files() != limited
        await rounds(1)
        assert on.files() == limited


@on_paused_clock
async def test_a_reset_just_after_a_write_is_not_taken_for_the_agents_own_value(tmp_path, monkeypatch):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        job, write = running_pod("job", batch(500, 64)), on.context.files.write

        def undone(target, text):
            write(target, text)
            on.path(job, "memory.max").write_text("max")

        with monkeypatch.context() as patch:
            patch.setattr(on.context.files, "write", undone)
            on.start(job)
            await rounds(2.5)
        await rounds(1)
        assert on.read(job, "memory.max") == str(64 << 20)


@on_paused_clock
async def test_after_a_reload_owners_get_their_protection_back_too(tmp_path):
    async with file_node(tmp_path, qos("memoryQOS", lsClass={"minLimitPercent": 100})) as on:
        web = on.start(running_pod("web", {"memory": "1Gi"}))
        await rounds(5.5)
        on.make("kubepods/burstable")
        await rounds(1)
        on.make(folder_of(web))
        await rounds(1)
        assert [int(on.read(each, "memory.min")) for each in ("kubepods/burstable", web)] == [GIB, GIB]


@on_paused_clock
async def test_cruns_inner_cgroup_follows_its_container_up_and_back(tmp_path):
    async with file_node(tmp_path, {"cpuBurstStrategy": {"policy": "auto"}}) as on:
        scope = start_under_crio(on, running_pod("web", {"cpu": "1"}))
        both = (scope, f"{scope}/container")
        for folder in both:
            on.path(folder, "cpu.max").write_text("100000 100000")
        for periods in range(20):
            on.path(both[1], "cpu.stat").write_text(f"nr_throttled {periods}\n")
            await rounds(1)
        assert [on.read(each, "cpu.max") for each in both] == ["300000"] * 2
        assert [on.read(each, "cpu.max.burst") for each in both] == ["100000"] * 2
        on.set_slo({})
        await rounds()
        assert [on.read(each, "cpu.max") for each in both] == ["100000"] * 2


@on_paused_clock
async def test_a_borrowers_containers_are_all_weighed_by_one_formula(tmp_path):
    async with file_node(tmp_path, labels=OPT_IN) as on:
        # A newer runtime gives one core the weight 100.
        job = on.start(running_pod("job", batch(2000), {"cpu": "1"}), files={"cpu.weight": "100"})
        await rounds()
        assert [on.read(job, "cpu.weight", index) for index in (0, 1)] == ["79", "39"]


@pytest.mark.parametrize(("systemd_clears_it", "idle"), [(True, "1"), (False, "0")])
@on_paused_clock
async def test_besteffort_stays_idle_only_where_the_kubelet_can_still_weigh_it(
    tmp_path, systemd_clears_it, idle
):
    async with file_node(tmp_path, PRIORITY, groups=(GROUP,)) as on:
        start_under_crio(on, running_pod("job", batch(500)))
        await rounds(59.5)
        assert on.read(GROUP, "cpu.idle") == "1"
        if systemd_clears_it:
            on.path(GROUP, "cpu.idle").write_text("0")
        await rounds(120)
        assert on.read(GROUP, "cpu.idle") == idle
        assert ("an idle besteffort group" in on.context.unsupported) != systemd_clears_it


@on_paused_clock
async def test_besteffort_is_not_idle_with_an_owner_in_it(tmp_path):
    async with file_node(tmp_path, PRIORITY, groups=(GROUP,)) as on:
        start_under_crio(on, running_pod("job", batch(500)))
        await rounds()
        start_under_crio(on, running_pod("proxy"))
        await rounds()
        assert [on.read(GROUP, file) for file in ("cpu.idle", "cpu.weight")] == ["0", "100"]
