"""What peers see while the API server is away, and after it is back."""

import time

from lab.objects import node, pod
from lab.processes import free_port, wait_for
from lab.proxy import Proxy
from tests.support.helpers import Inbox, Peer, one_message, run_cli


def test_listens_at_once_and_is_unavailable_until_synced(cluster, serve, tmp_path):
    cluster.api.create(node())
    with Proxy(cluster.api.port) as proxy:
        proxy.refusing = True
        server = serve("--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=proxy.port), ready=False)
        peer = Peer(server.address)
        inbox = Inbox(peer.subscribe())
        assert (peer.cpu(), inbox.next()) == ("UNAVAILABLE", "")
        assert (server.get("/healthz").status_code, server.get("/readyz").status_code) == (200, 503)
        proxy.refusing = False
        assert (inbox.next(), peer.cpu()) == ("", "8")
        assert server.get("/readyz").ok


def test_a_quiet_cluster_is_not_stale(cluster, serve):
    cluster.api.create(node())
    peer = Peer(serve("--kubeconfig", cluster.kubeconfig, "--max-staleness", 3).address)
    seen, until = set(), time.monotonic() + 7
    while time.monotonic() < until:
        seen.add(peer.cpu())
        time.sleep(0.01)
    assert seen == {"8"}


def test_a_silent_network_makes_the_state_stale(cluster, serve, tmp_path):
    cluster.api.create(node())
    with Proxy(cluster.api.port) as proxy:
        server = serve(
            "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=proxy.port), "--max-staleness", 2
        )
        proxy.refusing = True
        proxy.go_silent()
        wait_for(lambda: Peer(server.address).cpu() == "UNAVAILABLE")
        assert "more than 2 s old" in server.get("/readyz").text


def test_an_api_server_restart_with_deletions_in_between(cluster, serve, tmp_path):
    cluster.api.create(node(), node("b"), pod("gone", {"cpu": "1"}), pod("reborn", {"cpu": "2"}))
    # Two API servers share the etcd, so the cluster can change while ours is dead.
    ours = cluster.add_api_server()
    server = serve(
        "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=ours.port), "--max-staleness", 3
    )
    peer = Peer(server.address)
    assert peer.cpu() == "13"

    ours.kill()
    killed_at = time.monotonic()
    cluster.api.call("DELETE", "/api/v1/nodes/b")
    cluster.api.delete_pod("gone")
    cluster.api.delete_pod("reborn")
    cluster.api.create(pod("reborn", {"cpu": "500m"}))
    wait_for(lambda: peer.cpu() != "13")
    assert (peer.cpu(), server.get("/readyz").status_code) == ("UNAVAILABLE", 503)
    assert time.monotonic() - killed_at > 2.9
    assert server.metric('informer_stale_seconds{resource="pods"}') > 2.9

    inbox = Inbox(peer.subscribe())
    inbox.next()
    ours.start()
    try:
        # Neither the old state nor one that is half new may show on the way.
        assert wait_for(lambda: (cpu := peer.cpu()) != "UNAVAILABLE" and cpu, seconds=60, pause=0) == "7500m"
        assert inbox.next() == ""
        assert "answered 410" in server.output
        assert server.metric('informer_lists_total{resource="pods"}') == 2
    finally:
        ours.kill()


def test_read_gives_up_on_a_cluster_that_is_not_there(cluster, tmp_path):
    config = cluster.write_kubeconfig(tmp_path / "k", port=free_port())
    assert "Connection refused" in one_message(run_cli("read", "--kubeconfig", config, "--timeout", 0.5))


def test_an_api_server_that_has_lost_etcd_is_not_a_quiet_cluster(cluster, serve, tmp_path):
    with Proxy(cluster.etcd_port) as proxy:
        ours = cluster.add_api_server(etcd_port=proxy.port)
        server = serve(
            "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=ours.port), "--max-staleness", 2
        )
    try:
        wait_for(lambda: "not ready" in server.get("/readyz").text, seconds=60)
    finally:
        ours.kill()
