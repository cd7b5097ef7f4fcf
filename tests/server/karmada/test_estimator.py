"""The requests are written byte by byte from Karmada's field numbers, so that our .proto is checked too."""

import grpc
import pytest
import trustme

from lab.devices import store
from lab.lending import batch
from lab.objects import node, pod
from tests.support.helpers import Peer, status_of, write_policy, write_snapshot

SERVICE = "/github.com.karmada_io.karmada.pkg.estimator.service.Estimator"


def varint(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, *parts):
    if isinstance(parts[0], int):
        return varint(number << 3) + varint(parts[0])
    body = b"".join(each.encode() if isinstance(each, str) else each for each in parts)
    return varint(number << 3 | 2) + varint(len(body)) + body


def requests(numbers, **amounts):
    entries = [field(1, name) + field(2, field(1, amount)) for name, amount in amounts.items()]
    return b"".join(field(number, each) for number in numbers for each in entries)


def component(replicas, numbers=(4,), **amounts):
    return field(1, "part") + field(2, requests(numbers, **amounts)) + field(3, replicas)


def ask(peer, method, *parts):
    reply = peer.channel.unary_unary(f"{SERVICE}/{method}")(field(1, "member") + b"".join(parts), timeout=10)
    number = sum((byte & 127) << 7 * at for at, byte in enumerate(reply[1:]))
    return number - (number >> 63 << 64)


@pytest.fixture
def start(serve, tmp_path):
    def made(*flags, **policy):
        tainted = node("c", labels={"gpu": "yes"}, taints=[{"key": "gpu", "effect": "NoSchedule"}])
        snapshot = write_snapshot(
            tmp_path / "cluster.json", node("a", batch(64_000, 1 << 18)), node("b"), tainted
        )
        pools = [
            {"tolerations": [{"key": "gpu", "operator": "Exists"}]},
            {"name": "spare", "capacity": "idle"},
        ]
        file = write_policy(tmp_path / "policy.json", pools=pools, **policy)
        return serve("--snapshot", snapshot, "--policy", file, "--karmada-peer", "karmada", *flags)

    return made


@pytest.mark.parametrize(
    ("of_requests", "of_affinity", "of_tolerations"),
    [([2], [1], [3]), ([2, 5], [1, 4], [3, 5]), ([5], [4], [5])],
    ids=["1.17", "1.18", "1.19"],
)
def test_each_versions_form_gets_the_same_count(start, of_requests, of_affinity, of_tolerations):
    peer, wanted = Peer(start().address), requests(of_requests, cpu="3")
    on_gpus = field(1, field(1, field(1, "gpu"), field(2, "In"), field(3, "yes")))
    affinity = b"".join(field(number, on_gpus) for number in of_affinity)
    tolerations = b"".join(field(number, field(1, "gpu"), field(2, "Exists")) for number in of_tolerations)
    selector = field(2, field(1, "gpu"), field(2, "yes"))
    choices = (b"", tolerations, affinity, affinity + tolerations, selector + tolerations)
    assert [ask(peer, "MaxAvailableReplicas", field(2, field(1, each), wanted)) for each in choices] == [
        4,
        6,
        0,
        2,
        2,
    ]


def test_the_policy_and_assumed_workloads_come_off_and_nothing_is_an_error(start):
    server = start(peers=[{"id": "karmada", "max": {"cpu": "10", "pods": "7"}}])
    peer, one_core = Peer(server.address), field(2, requests([5], cpu="2"))
    assumed = field(3, field(1, "default"), field(2, component(3, cpu="2")))
    asked = (
        (one_core,),
        (one_core, assumed),
        (),
        (field(2, requests([5], cpu="9")),),
        (field(2, requests([5], cpu="x")),),
        (b"\xff",),
    )
    assert [ask(peer, "MaxAvailableReplicas", *each) for each in asked] == [5, 2, 7, 0, -1, -1]
    assert ask(peer, "GetUnschedulableReplicas", field(2, field(2, "Deployment"))) == -1
    assert server.metric("karmada_unknown_total") == 3
    assert ask(Peer(start(unknownPeers="deny").address), "MaxAvailableReplicas", one_core) == 0


@pytest.mark.parametrize("numbers", [(2,), (2, 4), (4,)])
def test_sets_are_packed_one_after_another(start, numbers):
    peer = Peer(start().address)
    members = field(2, component(1, numbers, cpu="2", memory="1Gi")) + field(
        2, component(1, numbers, cpu="1", memory="12Gi")
    )
    assert ask(peer, "MaxAvailableComponentSets", members) == 4
    assert ask(peer, "MaxAvailableComponentSets", members, field(4, field(2, component(1, cpu="8")))) == 2
    assert ask(peer, "MaxAvailableComponentSets", field(2, component(3, numbers, cpu="10m"))) == 73


def test_only_the_newest_replica_sets_long_unschedulable_pods_count(cluster, serve):
    apps, template = (
        "/apis/apps/v1/namespaces/default",
        {"metadata": {"labels": {"app": "web"}}, "spec": pod(on=None)["spec"]},
    )
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}

    def owned_by(owner):
        return {
            "ownerReferences": [
                {
                    key: owner.get(key) or owner["metadata"][key]
                    for key in ("apiVersion", "kind", "name", "uid")
                }
            ]
        }

    deployment = cluster.api.call("POST", f"{apps}/deployments", {"metadata": {"name": "web"}, "spec": spec})
    for revision, times in (("9", ["2020"]), ("10", ["2020", "2021", "2999"])):
        metadata = {
            "name": f"web-{revision}",
            "labels": {"app": "web"},
            "annotations": {"deployment.kubernetes.io/revision": revision},
        }
        made = cluster.api.call(
            "POST", f"{apps}/replicasets", {"metadata": metadata | owned_by(deployment), "spec": spec}
        )
        for year in times:
            stuck = {
                "type": "PodScheduled",
                "status": "False",
                "reason": "Unschedulable",
                "lastTransitionTime": f"{year}-01-01T00:00:00Z",
            }
            waiting = pod(
                f"web-{revision}-{year}", on=None, labels={"app": "web"}, status={"conditions": [stuck]}
            )
            store(cluster.api, waiting | {"metadata": waiting["metadata"] | owned_by(made)})
    peer = Peer(serve("--kubeconfig", cluster.kubeconfig, "--karmada-peer", "karmada").address)

    def stuck_in(name):
        workload = field(2, field(1, "apps/v1"), field(2, "Deployment"), field(3, "default"), field(4, name))
        return ask(peer, "GetUnschedulableReplicas", workload, field(3, 300 * 10**9))

    assert list(map(stuck_in, ("web", "none", "../../secrets"))) == [2, 0, -1]
    for plural in ("deployments", "replicasets"):
        cluster.api.call("DELETE", f"{apps}/{plural}")


def test_over_mutual_tls_karmadas_names_and_the_peer_may_ask_and_another_peer_may_not(start, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.crt")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        both := tmp_path / "server.pem"
    )
    server = start("--tls-cert", both, "--tls-key", both, "--tls-client-ca", tmp_path / "ca.crt")

    def as_(name):
        issued = authority.issue_cert("client", common_name=name)
        pems = (authority.cert_pem, issued.private_key_pem, issued.cert_chain_pems[0])
        return Peer(server.address, grpc.ssl_channel_credentials(*(each.bytes() for each in pems)))

    assert [
        ask(as_(name), "MaxAvailableReplicas")
        for name in ("system:karmada:karmada-scheduler-grpc", "karmada")
    ] == [220, 220]
    assert status_of(lambda: ask(as_("rome"), "MaxAvailableReplicas")) == "PERMISSION_DENIED"


def test_without_the_flag_it_is_not_served(serve, tmp_path):
    peer = Peer(serve("--snapshot", write_snapshot(tmp_path / "cluster.json", node())).address)
    assert status_of(lambda: ask(peer, "MaxAvailableReplicas")) == "UNIMPLEMENTED"
