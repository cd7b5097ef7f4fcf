"""The agent's process, with a real API server and real cgroups."""

import json

import pytest

from lab.cgroups import folder_of
from lab.crds import NODE_SLOS, install_node_slo_crd, put_node_slo, remove_crd
from lab.host_files import HOST_WIDE, write_files
from lab.lending import batch, create_pod, everything_on, lending_node, running_pod
from lab.objects import node
from lab.processes import wait_for
from tests.agent.qos.test_kernel import differences
from tests.support.agent import events, terminating
from tests.support.helpers import run_cli
from tests.support.qos import BE, BEST_EFFORT, threshold

ROOMY = {"cpu": "100", "memory": "4Ti"}


@pytest.fixture
def api(cluster):
    install_node_slo_crd(cluster.api)
    yield cluster.api
    cluster.api.send("DELETE", NODE_SLOS)


def quota(tree, folder):
    return tree.path(folder, "cpu.max" if tree.is_v2 else "cpu.cfs_quota_us").read_text().split()[0]


@pytest.mark.parametrize("policy", ["cpuset", "cfsQuota"])
def test_after_every_feature_was_on_kill_9_and_agent_restore_leave_each_file_as_it_was(
    api, cluster, start_agent, tree, tmp_path, policy
):
    item = node("a", ROOMY)
    item["metadata"]["annotations"] = {"node.koordinator.sh/reservation": json.dumps({"reservedCPUs": "0"})}
    api.create(item)
    write_files(tree.host_root, HOST_WIDE)
    tree.make_folder("host-latency-sensitive/proxy")
    tree.make_folder("host-best-effort/backup")
    for made in (running_pod("job", batch(2000, 256)), running_pod("mixed", {"cpu": "1"}, labels=BE)):
        tree.run(create_pod(cluster, made))
    web = create_pod(cluster, running_pod("web", {"cpu": "50m", "memory": "64Mi"}))
    tree.run(web, spin=True)
    before = tree.settings()
    put_node_slo(
        api,
        "a",
        everything_on(cpuSuppressPolicy=policy, cpuSuppressThresholdPercent=0, cpuSuppressMinPercent=1),
    )
    agent = start_agent(tree.host_root)
    writers = (
        "BECPUSuppress",
        "BatchResource",
        "GroupIdentity",
        "CPUBurst",
        "RdtResctrl",
        "SystemConfig",
        "HostApplication",
    )
    wait_for(lambda: all(agent.metric(f'agent_writes_total{{strategy="{name}"}}') for name in writers))
    wait_for(lambda: int(quota(tree, folder_of(web))) > 5000)
    agent.kill()
    assert len(differences(before, tree.settings())) > 12
    assert "cannot write" not in agent.output

    result = run_cli("agent-restore", "--host-root", tree.host_root, "--state-dir", tmp_path / "state")
    assert result.returncode == 0, result.stderr
    assert differences(before, tree.settings()) == {}
    assert (tree.host_root / "proc/sys/vm/watermark_scale_factor").read_text() == "10\n"
    assert sorted(path.name for path in (tree.host_root / "sys/fs/resctrl").iterdir()) == ["info", "schemata"]


def test_the_agent_runs_without_the_crd_and_takes_it_up_when_it_comes(api, start_agent, tree):
    api.create(node("a", ROOMY))
    remove_crd(api, "nodeslos.slo.koordinator.sh")
    start_agent(tree.host_root)
    install_node_slo_crd(api)
    put_node_slo(api, "b", threshold(cpuSuppressPolicy="cfsQuota", cpuSuppressThresholdPercent=0))
    put_node_slo(
        api,
        "a",
        threshold(cpuSuppressPolicy="cfsQuota", cpuSuppressThresholdPercent=0, cpuSuppressMinPercent=3),
    )
    wait_for(lambda: quota(tree, BEST_EFFORT) == "300000")


def test_a_disruption_budget_holds_and_its_pod_keeps_running_even_without_grace(
    api, cluster, start_agent, tree
):
    api.create(node("a", ROOMY))
    processes = {
        name: tree.run(create_pod(cluster, running_pod(name, labels=BE | {"app": name})), mib=mib)
        for name, mib in (("guarded", 60), ("plain", 30))
    }
    budget = {
        "metadata": {"name": "b"},
        "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "guarded"}}},
    }
    api.call("POST", "/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget)
    put_node_slo(api, "a", threshold(memoryEvictThresholdPercent=0))
    start_agent(tree.host_root, "--only-evict-by-api=false")
    wait_for(lambda: {("guarded", "EvictionFailed"), ("plain", "Evicted")} <= events(cluster))
    assert [each["metadata"]["name"] for each in api.call("GET", "/api/v1/pods")["items"]] == ["guarded"]
    assert terminating(cluster) == {}
    processes["guarded"].require_alive()


def test_the_example_plugins_are_found_with_their_flags(api, cluster, start_agent, tree, example_plugins):
    api.create(lending_node("100", "4Ti"))
    night = create_pod(cluster, running_pod("night", labels={"shift": "night"}))
    canary = create_pod(cluster, running_pod("canary", {"cpu": "1"}, labels={"track": "canary"}))
    tree.make(night)
    tree.make(canary)
    flags = ("--qos-extension-plugins", "NightShift=true", "--night-shift-millicores", 250)
    start_agent(tree.host_root, *flags, env=example_plugins)
    burst = tree.path(folder_of(canary, 0), "cpu.max.burst" if tree.is_v2 else "cpu.cfs_burst_us")
    wait_for(lambda: (quota(tree, folder_of(night)), burst.read_text()) == ("25000", "100000\n"))
