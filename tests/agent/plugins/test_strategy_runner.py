"""The manager, its plugins, and the NodeSLO as the agent takes it."""

import asyncio
import json

import pytest

from lab.lending import OPT_IN, batch, everything_on, lending_node, running_pod
from resourcereader import InputError
from resourcereader.apis.nodeslo.resource import NodeSlo
from resourcereader_agent import Extension, Owner, QosOptions, QosPlugins, Update
from tests.support.agent import Bench
from tests.support.helpers import on_paused_clock, one_message, run_cli
from tests.support.qos import BEST_EFFORT, file_node, rounds, threshold

BY_QUOTA = threshold(cpuSuppressPolicy="cfsQuota")


class Scripted:
    interval, enabled = 1, True

    def __init__(self, **faults):
        self.calls, self.faults = [], faults

    def __call__(self, options, context):
        self._note("make")
        self.context = context
        return self

    def _note(self, call):
        self.calls.append(call)
        if self.calls.count(call) <= self.faults.get(call, 0):
            raise RuntimeError(call)

    def set_up(self):
        self._note("set_up")

    async def run(self):
        self._note("run")
        await asyncio.sleep(self.faults.get("hang", 0))

    def inject(self, kind, pod, policy):
        policy["minLimitPercent"] = 99 if self.faults.get("inject") else 25
        self._note("inject")
        return kind == "MemoryQOS"


def plugins_of(on_by_default=True, **factories):
    plugins = QosPlugins()
    for name, factory in factories.items():
        plugins.extensions.register(name, Extension(factory=factory, on_by_default=on_by_default))
    return plugins


@on_paused_clock
async def test_a_strategy_that_fails_or_hangs_is_counted_and_retried_and_stops_no_other(tmp_path):
    flaky, hanging = Scripted(make=2, set_up=1, run=1), Scripted(hang=1000)
    async with file_node(tmp_path, BY_QUOTA, qos_plugins=plugins_of(flaky=flaky, hanging=hanging)) as on:
        await rounds(65)
        assert flaky.calls[:7] == ["make"] * 3 + ["set_up"] * 2 + ["run"] * 2
        assert +on.bench.agent.qos.failures == {"flaky": 4, "hanging": 1}
        assert on.read(BEST_EFFORT, "cpu.max") == "650000"
        assert flaky.context.strategies["hanging"] is hanging
        assert flaky.context.evictor is on.bench.agent.evictor


@on_paused_clock
async def test_every_extension_is_set_up_and_only_those_switched_on_run(tmp_path):
    off, on = Scripted(), Scripted()
    options = QosOptions(qos_extension_plugins={"on": True})
    async with file_node(tmp_path, qos=options, qos_plugins=plugins_of(False, off=off, on=on)):
        await rounds(2)
        assert (off.calls, on.calls[:3]) == (["make", "set_up"], ["make", "set_up", "run"])


def test_plugins_can_be_registered_once_unregistered_and_cleared():
    plugins = plugins_of(a=Scripted(), b=Scripted())
    with pytest.raises(InputError, match="already a QoS extension called a"):
        plugins.extensions.register("a", plugins.extensions["b"])
    plugins.extensions.unregister("a")
    assert list(plugins.extensions) == ["b"]
    plugins.extensions.clear()
    assert not plugins.extensions


@on_paused_clock
async def test_what_a_removed_plugin_wrote_is_restored_and_a_restart_lifts_no_quota(tmp_path):
    plugin, state = Scripted(), tmp_path / "state"
    async with file_node(tmp_path, BY_QUOTA, state_dir=state, qos_plugins=plugins_of(gone=plugin)) as on:
        await rounds()
        plugin.context.writer("gone").update(
            Update(Owner("group", "all"), "memory.low", "kubepods", 4096, "a test")
        )
    bench = Bench(on.root, state_dir=state)
    bench.view.apply_nodes([(None, on.bench.view.node)])
    bench.view.sources.set_slo(BY_QUOTA)
    async with bench.agent.running():
        await rounds()
        assert on.read("kubepods", "memory.low") == "4096"
        bench.view.note_synced()
        await rounds()
        assert (on.read("kubepods", "memory.low"), on.read(BEST_EFFORT, "cpu.max")) == ("0", "650000")


@on_paused_clock
async def test_a_restart_writes_nothing(tmp_path):
    slo, state = everything_on(), tmp_path / "state"
    async with file_node(tmp_path, slo, state_dir=state) as on:
        on.start(running_pod("job", {"cpu": "1"} | batch(500, 64)))
        await rounds(5)
    bench = Bench(on.root, state_dir=state)
    bench.view.apply_nodes([(None, on.bench.view.node)])
    bench.view.apply_pods([(None, pod) for pod in on.bench.view.pods.values()])
    bench.view.sources.set_slo(slo)
    async with bench.agent.running():
        bench.view.note_synced()
        await rounds()
        assert (
            bench.agent.qos.context.executor.writes.total(),
            on.context.executor.writes["GroupIdentity"] > 1,
        ) == (0, True)


@on_paused_clock
async def test_grey_control_gives_a_policy_only_to_pods_without_one_and_a_failure_leaves_no_trace(tmp_path):
    plugins, never = QosPlugins(), Scripted(set_up=1000)
    for name, plugin in {"good": Scripted(set_up=1), "bad": Scripted(inject=1000), "never": never}.items():
        plugins.grey_controls.register(name, plugin)
    async with file_node(tmp_path, labels=OPT_IN, qos_plugins=plugins) as on:
        own = {"koordinator.sh/memoryQOS": '{"minLimitPercent": 10}'}
        pods = [
            on.start(running_pod(name, {"memory": "100Mi"}, annotations=each))
            for name, each in (("a", {}), ("b", own))
        ]
        await rounds()
        assert [int(on.read(pod, "memory.min", 0)) >> 20 for pod in pods] == [25, 10]
        assert set(never.calls) == {"set_up"}
        assert list(on.context.policies.failures) == ["bad"]


@pytest.mark.parametrize(
    "options",
    [
        {"feature_gates": {"BECPUSuppress": False}},
        {"feature_gates": {"BECPUManager": True}},
        {"cpu_suppress_interval_seconds": 0},
    ],
)
@on_paused_clock
async def test_a_flag_can_stop_what_the_node_slo_enables(tmp_path, options):
    async with file_node(tmp_path, BY_QUOTA, qos=QosOptions(**options)) as on:
        await rounds()
        assert on.read(BEST_EFFORT, "cpu.max") == "max"


@on_paused_clock
async def test_a_bad_field_keeps_its_last_value_and_a_deleted_node_slo_lasts_a_while(tmp_path):
    stored = NodeSlo("a", "", "", json.dumps(BY_QUOTA).encode())
    async with file_node(tmp_path, BY_QUOTA) as on:
        await rounds()
        on.set_slo(threshold(cpuSuppressPolicy="quota") | {"hostApplications": [{"name": "../.."}]})
        await rounds()
        assert list(on.bench.view.sources.errors) == ["resourceUsedThresholdWithBE", "hostApplications"]
        assert ("a", "ConfigApplyFailed") in on.bench.all("event")
        for changes in ([(stored, None)], [(None, stored)], [(stored, None)]):
            on.bench.view.sources.apply_node_slos(changes)
            await rounds(15)
            assert on.read(BEST_EFFORT, "cpu.max") == "650000"
        await rounds(10)
        assert on.read(BEST_EFFORT, "cpu.max") == "max"


@on_paused_clock
async def test_a_start_on_an_invalid_node_slo_is_passive(tmp_path):
    bench = Bench(tmp_path)
    bench.set_node(lending_node("10", "100Gi"))
    bench.view.sources.set_slo(threshold(memoryEvictLowerPercent=99))
    bench.view.note_synced()
    assert "memoryEvictLowerPercent: is 99" in await bench.agent.why_not_ready()


@pytest.mark.parametrize(
    ("flag", "complaint"),
    [
        ("--feature-gates=CPUBrust=true", "did you mean 'CPUBurst'"),
        ("--feature-gates=CPUBurst=perhaps", "expected true or false"),
        ("--qos-extension-plugins=Nobody=true", "'Nobody' is unknown"),
        ("--reconcile-interval-seconds=0.001", "at least 0.05"),
        ("--kube-cgroup-root=../x", "may not contain"),
        ("--state-dir=", "is empty"),
    ],
)
def test_a_wrong_flag_gets_one_message(flag, complaint):
    assert complaint in one_message(run_cli("agent", "--node-name", "a", flag), 2)
