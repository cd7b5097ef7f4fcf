"""Upstream, fixed and node pools side by side."""

import json
import time

from lab.objects import node
from lab.processes import free_port, wait_for
from lab.proxy import Proxy
from resourcereader_clients import Client
from tests.support.helpers import Inbox, Peer, by_pool, pool, run_cli, write_policy, write_snapshot
from tests.support.plugin import Plugin


def cpus(peer, cluster_id="rome"):
    return {name: resources["cpu"] for name, resources in by_pool(peer.read(cluster_id)).items()}


def fixed(name, cpu):
    return {"name": name, "fixed": {"cpu": cpu}}


def test_upstream_pools_stand_beside_local_ones_and_follow_the_policy(serve, tmp_path):
    with Plugin(pool("far", cpu="10"), pool(cpu="20"), pool("near", cpu="99")) as plugin:
        pools = [{"upstream": plugin.address, "share": 50, "prefix": "dc2"}, {"name": "near"}]
        peers = [{"id": "oslo", "pools": ["far"]}, {"id": "lima", "pools": ["dc2"], "max": {"cpu": 6}}]
        policy = write_policy(tmp_path / "p.json", pools=pools, peers=peers)
        snapshot = write_snapshot(tmp_path / "c.json", node())
        server = serve("--snapshot", snapshot, "--policy", policy)
        peer = Peer(server.address)
        wait_for(lambda: cpus(peer) == {"far": "5", "dc2": "10", "near": "8"})
        assert cpus(peer, "oslo") == {"far": "5", "dc2": "0", "near": "0"}
        assert cpus(peer, "lima") == {"far": "5", "dc2": "6", "near": "0"}
        assert server.output.count("the name is taken") == 1
        offline = run_cli("read", "--snapshot", snapshot, "--policy", policy, "-o", "json")
        assert [each["resources"]["cpu"] for each in json.loads(offline.stdout)["pools"]] == ["5", "10", "8"]


def test_a_stale_upstream_has_only_its_own_pools_left_out_all_down_the_chain(serve, tmp_path):
    with Plugin(pool("kept", cpu="2")) as other:
        with Plugin(pool("lost", cpu="1")) as plugin:
            pools = [{"upstream": plugin.address}, {"upstream": other.address}, fixed("own", 3)]
            middle = serve("--policy", write_policy(tmp_path / "p.json", pools=pools), "--max-staleness", 2)
            peers = [Peer(middle.address), Peer(serve("--upstream", middle.address).address)]
            assert [cpus(peer) for peer in peers] == [{"lost": "1", "kept": "2", "own": "3"}] * 2
        assert "lost" in cpus(peers[0])
        wait_for(lambda: "lost" not in cpus(peers[0]))
        assert [cpus(peer) for peer in peers] == [{"kept": "2", "own": "3"}] * 2
        assert middle.metric(f'upstream_up{{upstream="{plugin.address}"}}') == 0
        assert "left out" in run_cli("read", "--server", middle.address).stderr

        with Plugin(pool("new", cpu="4"), port=plugin.port):
            wait_for(lambda: "new" in cpus(peers[0]))
            assert [cpus(peer) for peer in peers] == [{"new": "4", "lost": "0", "kept": "2", "own": "3"}] * 2


def test_a_stale_cluster_leaves_the_fixed_pools(cluster, serve, tmp_path):
    cluster.api.create(node())
    policy = write_policy(tmp_path / "p.json", pools=[{"name": "nodes"}, fixed("burst", 3)])
    with Proxy(cluster.api.port) as proxy:
        config = cluster.write_kubeconfig(tmp_path / "k", port=proxy.port)
        peer = Peer(serve("--kubeconfig", config, "--policy", policy, "--max-staleness", 1).address)
        wait_for(lambda: cpus(peer) == {"nodes": "8", "burst": "3"})
    wait_for(lambda: cpus(peer) != {"nodes": "8", "burst": "3"})
    assert cpus(peer) == {"burst": "3"}


def test_a_reload_connects_to_a_new_upstream_and_hangs_up_on_an_old_one(serve, tmp_path):
    upstream = serve("--policy", write_policy(tmp_path / "up.json", pools=[fixed("far", 1)]))
    policy = write_policy(tmp_path / "p.json", pools=[fixed("own", 3)])
    peer = Peer(serve("--policy", policy).address)
    write_policy(policy, pools=[fixed("own", 3), {"upstream": upstream.address}])
    wait_for(lambda: cpus(peer) == {"own": "3", "far": "1"} and upstream.metric("streams") == 1)
    write_policy(policy, pools=[fixed("own", 3)])
    wait_for(lambda: cpus(peer) == {"own": "3", "far": "0"} and upstream.metric("streams") == 0)


def test_a_server_that_is_its_own_upstream_says_so(serve):
    port = free_port()
    server = serve("--upstream", f"127.0.0.1:{port}", port=port, ready=False)
    wait_for(lambda: "loops" in server.get("/readyz").text)
    assert Peer(server.address).cpu() == "UNAVAILABLE"


def test_a_loop_is_cut_counts_nothing_twice_and_stays_quiet(serve, tmp_path):
    ports = {name: free_port() for name in "abc"}
    servers = {}
    for name, upstream in (("a", "b"), ("b", "a"), ("c", "a")):
        pools = [fixed(name, 1), {"upstream": f"127.0.0.1:{ports[upstream]}"}]
        servers[name] = serve(
            "--policy", write_policy(tmp_path / f"{name}.json", pools=pools), port=ports[name]
        )
    peers = {name: Peer(server.address) for name, server in servers.items()}
    wait_for(lambda: all(peers[name].read() and "loops" in servers[name].output for name in "ab"))
    assert [cpus(peer, "newcomer") for peer in peers.values()] == [
        {"a": "1"},
        {"b": "1"},
        {"c": "1", "a": "1"},
    ]
    assert peers["c"].remove("rome") == b""
    time.sleep(0.5)
    inbox = Inbox(peers["a"].subscribe())
    for peer in peers.values():
        peer.read()
    assert inbox.all_within(1.5) == [""]


def test_a_name_stays_with_an_upstream_that_is_down_or_has_moved(serve, tmp_path):
    with Plugin(pool("general", cpu="7"), pool("other", cpu="1")) as second:
        with Plugin(pool("general", cpu="100")) as first:
            policy = write_policy(
                tmp_path / "p.json", pools=[{"upstream": first.address}, {"upstream": second.address}]
            )
            server = serve("--policy", policy, "--max-staleness", 0)
            peer = Peer(server.address)
            assert cpus(peer) == {"general": "100", "other": "1"}
        assert cpus(peer) == {"other": "1"}
        write_policy(policy, pools=[{"upstream": f"127.0.0.1:{free_port()}"}, {"upstream": second.address}])
        wait_for(lambda: "reloaded" in server.output)
        assert cpus(peer) == {"other": "1"}
        with Client(server.address) as client:
            assert next(client.watch("rome")).gaps


def test_a_local_change_is_announced_without_asking_an_upstream(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node())
    with Plugin(pool("far", cpu="1")) as plugin:
        policy = write_policy(tmp_path / "p.json", pools=[{"name": "near"}, {"upstream": plugin.address}])
        peer = Peer(serve("--snapshot", snapshot, "--policy", policy).address)
        wait_for(lambda: "near" in cpus(peer))
        time.sleep(1)
        inbox, reads = Inbox(peer.subscribe()), len(plugin.reads)
        inbox.next()
        write_snapshot(snapshot, node(), node("b"))
        assert (inbox.next(), len(plugin.reads)) == ("", reads)
