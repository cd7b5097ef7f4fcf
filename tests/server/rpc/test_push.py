from lab.objects import node, pod
from lab.proxy import Proxy
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, OfferUpdate
from resourcereader_clients import Client
from tests.support.helpers import Inbox, Peer, only_pool, write_snapshot


def updates(server, cluster_id):
    stream = Peer(server.address).channel.unary_stream(
        "/resource_reader/WatchOffer", ClusterIdentity.SerializeToString, OfferUpdate.FromString
    )
    return Inbox(stream(ClusterIdentity(clusterID=cluster_id)))


def cpu(update):
    return update.offer.resource_lists[0].resources["cpu"].string


def test_a_peer_gets_its_own_offer_and_only_when_that_changes(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node())
    server = serve("--snapshot", snapshot)
    rome, oslo = updates(server, "rome"), updates(server, "oslo")
    assert (cpu(rome.next()), cpu(oslo.next())) == ("8", "8")
    write_snapshot(snapshot, node(), pod("p", {"cpu": "1"}, origin="rome"))
    assert cpu(oslo.next()) == "7"
    assert rome.all_within(0.5) == []
    Peer(server.address).remove("oslo")
    write_snapshot(snapshot, node(), pod("p", {"cpu": "1"}, origin="oslo"))
    assert (cpu(rome.next()), cpu(oslo.next())) == ("7", "8")


def test_the_stream_says_when_there_is_no_offer_and_stays_open(cluster, serve, tmp_path):
    cluster.api.create(node())
    with Proxy(cluster.api.port) as proxy:
        server = serve(
            "--kubeconfig", cluster.write_kubeconfig(tmp_path / "k", port=proxy.port), "--max-staleness", 1
        )
        rome = updates(server, "rome")
        assert cpu(rome.next()) == "8"
        proxy.refusing = True
        proxy.cut()
        assert "more than 1 s old" in rome.next().unavailable
        proxy.refusing = False
        assert cpu(rome.next()) == "8"


def test_the_client_takes_pushed_offers_and_makes_no_read(serve, tmp_path):
    snapshot = write_snapshot(tmp_path / "c.json", node())
    server = serve("--snapshot", snapshot)
    with Client(server.address) as client:
        offers = client.watch("rome")
        assert only_pool(next(offers))["cpu"] == "8"
        write_snapshot(snapshot, node(), node("b"))
        assert only_pool(next(offers))["cpu"] == "16"
    assert "ReadResources" not in server.get("/metrics").text
