"""A real API server, server and agent, with real processes in real cgroups. The tests play the kubelet."""

import time
from pathlib import Path

import pytest

from lab.cluster import NODES
from lab.lending import RUNNING, agent_token, borrower, create_pod, forbid_eviction, lending_node
from lab.objects import node, pod
from lab.processes import free_port, wait_for
from lab.proxy import Proxy
from resourcereader import UnavailableError
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.model.reports import AGENT_LABEL, EVICTING_TAINT
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_agent.cluster.kube_actions import KubeActions
from resourcereader_agent.host.procfs import Procfs
from resourcereader_clients import Client
from tests.support.agent import as_pod, batch_cpu, events, put_config, stored_node, terminating
from tests.support.helpers import Inbox, Peer, run_cli

pytestmark = pytest.mark.alone

MIB = 1 << 20
ROOMY = "4Ti"


def taints(cluster):
    return [taint["key"] for taint in stored_node(cluster)["spec"].get("taints", ())]


def next_offer(inbox, wanted):
    deadline = time.monotonic() + 40
    while not wanted(lent := batch_cpu(inbox.next()) or 0):
        assert time.monotonic() < deadline, lent
    return lent


def node_with_room(mib):
    """Its memory watermark of 60% lies this far above what the machine uses now."""
    return lending_node("64", str((Procfs(Path("/")).memory_bytes() + mib * MIB) * 100 // 60))


def test_idle_cpu_reaches_a_peer_a_burst_cuts_it_and_a_killed_agents_capacity_lapses(
    cluster, serve, start_agent, tree, tmp_path
):
    cluster.api.create(lending_node("4", ROOMY))
    owner = create_pod(cluster, pod("owner", {"cpu": "4"}, status=RUNNING))
    tree.run(owner)
    token = agent_token(cluster, tmp_path, "a")
    server = serve("--kubeconfig", cluster.kubeconfig)
    with Client(server.address) as client:
        offers = Inbox(client.watch("rome"))
        agent = start_agent(tree.host_root, "--server", server.address, "--token-file", token)
        # An idle machine gives 2400, and one busy core at most 1800.
        assert next_offer(offers, lambda lent: lent > 2000) <= 2400
        with tree.run(owner, spin=True):
            next_offer(offers, lambda lent: lent < 1900)
        next_offer(offers, lambda lent: lent > 1950)

        agent.kill()
        killed_at = time.monotonic()
        wait_for(lambda: batch_cpu(Peer(server.address).read()) == 0, seconds=45, pause=0.5)
        assert time.monotonic() - killed_at > 19
        assert stored_node(cluster)["status"]["allocatable"][BATCH_CPU] != "0"


def test_a_spinning_borrower_is_not_taken_for_an_owner(cluster, start_agent, tree):
    cluster.api.create(lending_node("4", ROOMY))
    tree.run(create_pod(cluster, borrower("job")), spin=True, mib=200)
    agent = start_agent(tree.host_root)

    def borrowed(resource):
        node, owners = (
            agent.metric(f'agent_usage{{of="{of}",resource="{resource}"}}') for of in ("node", "owners")
        )
        return node - owners

    wait_for(lambda: 0.7 < borrowed("cpu") < 1.3 and 190 * MIB < borrowed("memory") < 230 * MIB, pause=0.3)


def test_memory_pressure_evicts_the_right_borrower_and_no_other_with_no_server_reachable(
    cluster, start_agent, tree
):
    pods = {
        "large": borrower("large"),
        "small": borrower("small"),
        "unmarked": pod("unmarked", status=RUNNING),
    }
    stored = {name: create_pod(cluster, made) for name, made in pods.items()}
    processes = {
        name: tree.run(stored[name], mib=mib)
        for name, mib in (("large", 1500), ("small", 100), ("unmarked", 1600))
    }
    owner = create_pod(cluster, pod("owner", {"cpu": "1"}, status=RUNNING))
    cluster.api.create(node_with_room(700))
    cluster.api.call(
        "PATCH", f"{NODES}/a", {"spec": {"taints": [{"key": "theirs", "effect": "PreferNoSchedule"}]}}
    )
    verbs = {"nodes": ["get", "list", "watch", "patch"], "nodes/status": ["patch"], "pods": ["list", "watch"]}
    _, token = cluster.service_account(
        verbs | {"pods/eviction": ["create"], "events": ["create"], "configmaps": ["list", "watch"]}
    )
    config = cluster.write_kubeconfig(tree.host_root / "kubeconfig", user={"token": token})
    agent = start_agent(tree.host_root, "--server", f"127.0.0.1:{free_port()}", kubeconfig=config)
    time.sleep(2)
    assert terminating(cluster) == {}

    tree.run(owner, mib=1200)
    assert wait_for(lambda: terminating(cluster)) == {"large": 15}
    wait_for(lambda: taints(cluster) == ["theirs", EVICTING_TAINT])
    wait_for(lambda: stored_node(cluster)["status"]["allocatable"][BATCH_MEMORY] == "0")
    time.sleep(2)
    processes["large"].kill()
    cluster.api.delete_pod("large")
    time.sleep(5)
    assert terminating(cluster) == {}, agent.output
    assert {each for each in events(cluster) if each[0] != "a"} == {("large", "Evicted")}
    cluster.api.delete_pod("small")
    wait_for(lambda: taints(cluster) == ["theirs"])


def test_a_disruption_budget_blocks_an_eviction_and_the_next_victim_goes(cluster, start_agent, tree):
    for name, mib in (("guarded", 200), ("other", 50)):
        tree.run(create_pod(cluster, borrower(name)), mib=mib)
    forbid_eviction(cluster, "guard", app="guarded")
    cluster.api.create(lending_node("64", "100Mi"))
    agent = start_agent(tree.host_root)
    wait_for(lambda: {("guarded", "EvictionFailed"), ("other", "Evicted")} <= events(cluster))
    assert list(terminating(cluster)) == ["other"]
    assert "disruption budget" in agent.output


def test_a_dry_run_logs_its_decisions_and_changes_and_publishes_nothing(cluster, serve, start_agent, tree):
    tree.run(create_pod(cluster, borrower("job")), mib=50)
    cluster.api.create(lending_node("64", "100Mi"))
    before, server = stored_node(cluster), serve("--kubeconfig", cluster.kubeconfig, "--insecure-publish")
    agent = start_agent(tree.host_root, "--dry-run", "--server", server.address)
    wait_for(
        lambda: "dry run: evicted default/job with 15 s of grace: the node's memory is at" in agent.output
    )
    agent.child.terminate()
    assert agent.child.wait(20) == 0
    assert "dry run: added the taint" in agent.output
    assert (stored_node(cluster), terminating(cluster), events(cluster)) == (before, {}, set())
    assert "Publish" not in server.get("/metrics").text


def test_node_status_follows_the_config_map_and_is_repaired(cluster, start_agent):
    def shown():
        stored = stored_node(cluster)
        return [
            name in stored["status"][part]
            for part in ("capacity", "allocatable")
            for name in (BATCH_CPU, BATCH_MEMORY)
        ], stored["metadata"]["labels"].get(AGENT_LABEL)

    cluster.api.create(lending_node("64", ROOMY))
    start_agent("/")
    wait_for(lambda: shown() == ([True] * 4, "true"))
    cluster.api.call("PATCH", f"{NODES}/a/status", {"status": {"allocatable": {BATCH_CPU: "0"}}})
    wait_for(lambda: stored_node(cluster)["status"]["allocatable"][BATCH_CPU] != "0")
    put_config(cluster, {"globalConfig": {"overSubscriptionConfig": {"enable": False}}})
    wait_for(lambda: shown() == ([False] * 4, None))
    put_config(cluster, "{")
    wait_for(lambda: ("a", "ConfigApplyFailed") in events(cluster))


async def test_eviction_survives_failed_discovery_and_spares_a_namesake(cluster, tmp_path):
    current = as_pod(stored := create_pod(cluster, borrower("job")), uid=stored["metadata"]["uid"])
    with Proxy(cluster.api.port) as proxy:
        location = ClusterLocation(kubeconfig=str(cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)))
        async with ApiClient(Credentials(location)) as api:
            actions, proxy.refusing = KubeActions(api, "a", None), True
            with pytest.raises(UnavailableError):
                await actions.evict(current, 7, "")
            proxy.refusing = False
            await actions.evict(as_pod(stored, uid="an-earlier-pod"), 7, "")
            assert terminating(cluster) == {}
            await actions.evict(current, 7, "")
    assert terminating(cluster) == {"job": 7}


def test_the_example_plugin_is_found_and_runs(cluster, start_agent, example_plugins):
    cluster.api.create(node(), pod("early", status=RUNNING), pod("elsewhere", on="b"))
    agent = start_agent("/", env=example_plugins)
    put_config(cluster, {"globalConfig": {"busyPodsConfig": {"enable": True, "millicores": 0}}})
    wait_for(
        lambda: "pod default/early went from ready to ready" in agent.output and "owners use" in agent.output
    )
    assert agent.metric('informer_objects{resource="pods"}') == 1


def test_the_demo_shows_lending_and_withdrawal():
    result = run_cli("agent-demo")
    assert (result.returncode, result.stderr) == (0, "")
    assert "0 cores and 0 B that are idle" in result.stdout
    assert result.stdout.endswith("evict: default/render\n")
