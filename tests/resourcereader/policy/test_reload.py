import pytest

from lab.objects import node, pod
from lab.processes import wait_for
from tests.support.helpers import Inbox, Peer, by_pool, write_policy, write_snapshot

FAILURES = 'file_reload_failures_total{file="policy"}'
IN_FORCE = 'file_in_force{file="policy"}'


@pytest.fixture
def snapshot(tmp_path):
    return write_snapshot(tmp_path / "c.json", node())


def subscribed(server):
    peer = Peer(server.address)
    inbox = Inbox(peer.subscribe())
    inbox.next()
    return peer, inbox


def test_a_config_maps_symlink_swap_reloads_and_subscribers_hear(serve, snapshot, tmp_path):
    def project(version, share):
        (tmp_path / version).mkdir()
        (tmp_path / version / "policy.yaml").write_text(f"share: {share}")
        (tmp_path / "..data_tmp").symlink_to(version)
        (tmp_path / "..data_tmp").replace(tmp_path / "..data")

    project("..1", 50)
    (tmp_path / "policy.yaml").symlink_to("..data/policy.yaml")
    peer, inbox = subscribed(serve("--snapshot", snapshot, "--policy", tmp_path / "policy.yaml"))
    assert peer.cpu() == "4"
    project("..2", 25)
    assert (inbox.next(), peer.cpu()) == ("", "2")
    project("..3", "25%")
    assert inbox.all_within(1) == []


def test_the_last_good_policy_stays_with_a_log_line_and_a_metric(serve, snapshot, tmp_path):
    policy = write_policy(tmp_path / "p.json", share=50)
    server = serve("--snapshot", snapshot, "--policy", policy)
    faults = [lambda: policy.write_text("shar: 100"), lambda: policy.write_text(""), policy.unlink]
    for count, fault in enumerate(faults, start=1):
        fault()
        wait_for(lambda count=count: server.metric(FAILURES) == count)
        assert (Peer(server.address).cpu(), server.metric(IN_FORCE)) == ("4", 0)
    assert server.output.count(f"{policy}: shar: unknown key; did you mean 'share'?") == 1
    write_policy(policy, share=25)
    wait_for(lambda: server.metric(IN_FORCE) == 1)
    assert Peer(server.address).cpu() == "2"


def test_a_pool_that_leaves_the_policy_is_sent_as_zero(serve, snapshot, tmp_path):
    policy = write_policy(
        tmp_path / "p.json", pools=[{"name": "old"}, {"name": "burst", "fixed": {"cpu": 1}}]
    )
    peer, inbox = subscribed(serve("--snapshot", snapshot, "--policy", policy))
    peer.read()
    write_policy(policy, pools=[{"name": "new"}])
    inbox.next()
    assert by_pool(peer.read()) == {
        "new": {"cpu": "8", "memory": "32Gi", "pods": "110"},
        "old": {"cpu": "0", "memory": "0", "pods": "0"},
        "burst": {"cpu": "0"},
    }


def test_a_listed_peer_is_announced_even_if_it_never_asked(serve, snapshot, tmp_path):
    policy = write_policy(tmp_path / "p.json", unknownPeers="deny", peers=[{"id": "rome"}])
    _, inbox = subscribed(serve("--snapshot", snapshot, "--policy", policy))
    write_snapshot(snapshot, node(), pod("p", {"cpu": "1"}))
    assert inbox.next() == "rome"


def test_fixed_pools_need_no_cluster_and_cannot_gain_one_by_reload(serve, tmp_path):
    policy = write_policy(tmp_path / "p.json", pools=[{"name": "burst", "fixed": {"cpu": 64}}])
    server = serve("--policy", policy)
    write_policy(policy, share=100)
    wait_for(lambda: server.metric(FAILURES) == 1)
    assert "restart to add one" in server.output
    assert by_pool(Peer(server.address).read()) == {"burst": {"cpu": "64"}}
