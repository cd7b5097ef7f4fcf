"""The real agent shapes a real device, in network namespaces of the test's own."""

import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from lab.cluster import Cluster
from lab.crds import install_node_slo_crd, put_node_slo
from lab.lending import batch, create_pod, lending_node, running_pod
from lab.network import BORROWER, OWNER, REMOTE, Network, NoNetworkError
from lab.processes import wait_for
from lab.server import COMMAND, Daemon
from resourcereader_agent.config.traffic import BANDWIDTH_ANNOTATION
from tests.support.qos import BE, qos

SHARED = qos("networkQOS", beClass={"egressRequest": 5, "egressLimit": 30, "ingressLimit": "200M"})


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("network")
    with ExitStack() as stack:
        try:
            network = stack.enter_context(Network(folder, 1000))
        except NoNetworkError as error:
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(str(error))
        with network.entered("node"):
            cluster = stack.enter_context(Cluster(folder))
            install_node_slo_crd(cluster.api)
            item = lending_node("64", "1Ti")
            item["metadata"]["annotations"] = {BANDWIDTH_ANNOTATION: "1000"}
            cluster.api.create(item)
            for made, addresses in (
                (running_pod("owner", {"cpu": "1"}), [OWNER]),
                (running_pod("borrower", batch(100), labels=BE), [BORROWER, "fd00::4"]),
                (running_pod("on-the-host", batch(100), labels=BE, hostNetwork=True), ["10.1.0.2"]),
            ):
                made["status"]["podIPs"] = [{"ip": each} for each in addresses]
                create_pod(cluster, made)
        yield network, cluster


@pytest.fixture
def on(site, tree, tmp_path):
    network, cluster = site
    flags = ("--host-root", str(tree.host_root), "--state-dir", str(tmp_path / "state"))
    before = network.traffic_control()
    with network.entered("node"), ExitStack() as stack:

        def start(*more):
            agent = Daemon(
                tmp_path, "agent", "--node-name=a", "--kubeconfig", cluster.kubeconfig, *flags, *more
            )
            stack.enter_context(agent).wait_until_listening()
            return agent

        def restore(inside="node"):
            command = network.command(inside, *COMMAND, "agent-restore", *flags)
            return subprocess.run(command, capture_output=True, text=True)

        put_node_slo(cluster.api, "a", SHARED)
        yield SimpleNamespace(network=network, api=cluster.api, start=start, restore=restore, before=before)
        stack.close()
        assert restore().returncode == 0
    assert network.traffic_control() == before


def classes(network, device):
    """The rate and the ceiling of the owners' class and of the borrowers'."""
    shown = network.run("node", f"tc class show dev {device} || true")
    return [
        found for number in "23" for found in re.findall(rf"7272:{number} .* rate (\S+) ceil (\S+)", shown)
    ]


def ifb(network):
    return json.loads(network.run("node", "ip -json link show type ifb"))[0]["ifname"]


def is_shaped(network):
    return "mirred" in network.traffic_control() and len(classes(network, "eth0")) == 2


def borrowers_packets(network):
    shown = (
        network.run("node", f"tc -s class show dev {each} classid 7272:3") for each in ("eth0", ifb(network))
    )
    return [int(re.search(r"(\d+) pkt", each)[1]) for each in shown]


def send(network, inside, address):
    code = f"import socket; socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', ('{address}', 9))"
    subprocess.run(network.command(inside, sys.executable, "-S", "-c", code), check=True)


def test_borrowers_are_classed_both_ways_and_nothing_is_left_once_it_is_off(on):
    agent = on.start()
    wait_for(lambda: is_shaped(on.network))
    assert classes(on.network, "eth0") == [("950Mbit", "1Gbit"), ("50Mbit", "300Mbit")]
    assert classes(on.network, ifb(on.network))[1] == ("80Kbit", "200Mbit")
    # Each datagram is answered with "port unreachable".
    for inside in ("owner", "node"):
        send(on.network, inside, REMOTE)
    assert borrowers_packets(on.network) == [0, 0]
    send(on.network, "borrower", REMOTE)
    wait_for(lambda: borrowers_packets(on.network) == [1, 1])
    assert "fd000000/ffffffff at 8" in on.network.run("node", "tc filter show dev eth0")

    put_node_slo(on.api, "a", qos("networkQOS", beClass={"egressLimit": 50}))
    wait_for(lambda: classes(on.network, "eth0")[1] == ("80Kbit", "500Mbit"))
    wait_for(lambda: on.network.run("node", "tc filter show dev eth0").count("0a040002/ffffffff") == 1)
    put_node_slo(on.api, "a", {})
    wait_for(lambda: on.network.traffic_control() == on.before)
    assert agent.metric('agent_write_failures_total{strategy="NetworkQoS"}') == 0


def test_a_killed_agents_qdiscs_are_taken_over_and_restored_only_from_the_same_namespace(on, tmp_path):
    first = on.start()
    wait_for(lambda: is_shaped(on.network))
    first.kill()
    put_node_slo(on.api, "a", qos("networkQOS", beClass={"egressLimit": 70}))
    second = on.start()
    wait_for(lambda: classes(on.network, "eth0")[1] == ("80Kbit", "700Mbit"))
    second.kill()
    assert "qdisc" in (tmp_path / "state/journal-io.jsonl").read_text()
    elsewhere = on.restore("owner")
    assert elsewhere.returncode == 1
    assert "another network namespace" in elsewhere.stderr
    assert is_shaped(on.network)


def test_somebody_elses_qdiscs_are_left_alone(on):
    on.network.run("node", "tc qdisc add dev eth0 root handle 1: htb; tc qdisc add dev eth0 ingress")
    theirs = on.network.traffic_control()
    agent = on.start()
    wait_for(lambda: agent.output.count("somebody else has set up the qdisc") == 2)
    assert agent.metric('agent_unsupported{feature="network QoS for eth0 egress"}') == 1
    agent.kill()
    assert on.restore().returncode == 0
    assert on.network.traffic_control() == theirs
    on.network.run("node", "tc qdisc del dev eth0 root; tc qdisc del dev eth0 ingress")


def test_a_filter_that_somebody_added_to_our_ingress_qdisc_outlives_ours(on):
    agent = on.start()
    wait_for(lambda: is_shaped(on.network))
    agent.kill()
    on.network.run("node", "tc filter add dev eth0 ingress prio 5 u32 match ip dst 10.9.9.9 flowid 1:1")
    assert on.restore().returncode == 0
    left = on.network.traffic_control()
    assert ("0a090909" in left, "mirred" in left, "rr-in" in left) == (True, False, False)
    on.network.run("node", "tc qdisc del dev eth0 ingress")


def test_a_dry_run_shapes_nothing(on):
    agent = on.start("--dry-run")
    wait_for(lambda: agent.output.count("dry run: NetworkQoS") == 4)
    assert on.network.traffic_control() == on.before


def test_nothing_is_left_of_a_device_that_has_gone(on):
    on.network.run("node", "ip link add tunnel type veth peer name far-end")
    agent = on.start("--network-device=tunnel")
    wait_for(lambda: "mirred" in on.network.run("node", "tc filter show dev tunnel ingress"))
    agent.kill()
    on.network.run("node", "ip link del tunnel")
    assert "rr-in" in on.network.traffic_control()


def test_qdiscs_whose_journal_was_lost_are_taken_over_and_then_removed(on, tmp_path):
    first = on.start()
    wait_for(lambda: is_shaped(on.network))
    first.kill()
    (tmp_path / "state/journal-io.jsonl").unlink()
    second = on.start()
    wait_for(lambda: second.output.count("traffic classes") == 2)
    put_node_slo(on.api, "a", {})
    wait_for(lambda: on.network.traffic_control() == on.before)
