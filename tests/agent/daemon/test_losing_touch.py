"""A real agent and server, when one of them loses the other or the API server."""

import pytest

from lab.cluster import NODES
from lab.lending import batch, create_pod, lending_node, running_pod
from lab.processes import wait_for
from lab.proxy import Proxy
from resourcereader.model.reports import SILENT_LABEL
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from tests.support.agent import batch_cpu, stored_node
from tests.support.helpers import Peer, one_message, run_cli

ROOMY = ("64", "4Ti")


def figures(cluster, name):
    status = cluster.api.call("GET", f"{NODES}/{name}")["status"]
    return [
        status[part].get(each) for part in ("capacity", "allocatable") for each in (BATCH_CPU, BATCH_MEMORY)
    ]


def test_a_dead_agents_loan_leaves_node_status_and_a_live_ones_stays(
    cluster, serve, start_agent, tree, tmp_path
):
    """Neither agent publishes to the server, so only the API server can tell them apart."""
    cluster.api.create(lending_node(*ROOMY), lending_node(*ROOMY, name="live"))
    tree.run(create_pod(cluster, running_pod("job", batch(500))))
    doomed = start_agent(tree.host_root)
    start_agent(tree.host_root, "--node-name", "live", "--state-dir", tmp_path / "other")
    wait_for(lambda: {None, "0"}.isdisjoint(figures(cluster, "a") + figures(cluster, "live")))
    doomed.kill()
    server = serve("--kubeconfig", cluster.kubeconfig)
    wait_for(lambda: figures(cluster, "a") == ["500", "0"] * 2, seconds=90, pause=0.5)
    assert "0" not in figures(cluster, "live")
    assert ("agent of a is silent" in server.output, "agent of live" in server.output) == (True, False)

    start_agent(tree.host_root)
    wait_for(lambda: "0" not in figures(cluster, "a"))
    assert SILENT_LABEL not in stored_node(cluster)["metadata"]["labels"]


@pytest.mark.parametrize("fault", ["cut", "go_silent"])
def test_an_agent_that_could_not_evict_offers_nothing(cluster, serve, start_agent, tree, tmp_path, fault):
    cluster.api.create(lending_node(*ROOMY), running_pod("owner", {"cpu": "64"}))
    server = serve("--kubeconfig", cluster.kubeconfig, "--insecure-publish")
    with Proxy(cluster.api.port) as proxy:
        kubeconfig = cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)
        agent = start_agent(tree.host_root, "--server", server.address, kubeconfig=kubeconfig)
        wait_for(lambda: batch_cpu(Peer(server.address).read()))
        proxy.refusing = True
        getattr(proxy, fault)()
        wait_for(lambda: batch_cpu(Peer(server.address).read()) == 0, seconds=60, pause=0.5)
        assert "API server has not answered" in agent.get("/readyz").text
        proxy.refusing = False
        wait_for(lambda: batch_cpu(Peer(server.address).read()), seconds=60, pause=0.5)


def test_a_misspelt_feature_is_refused(cluster):
    result = run_cli(
        "agent",
        "--node-name",
        "a",
        "--kubeconfig",
        cluster.kubeconfig,
        "--supported-features",
        "CPUQoS,-Resources,Evicton",
    )

    assert "'Evicton' is unknown; did you mean 'Eviction'?" in one_message(result, exit_code=2)
