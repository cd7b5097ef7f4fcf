"""What a dishonest consumer tries, and what an outage of the webhook reaches."""

import ssl

import pytest
import trustme

from lab.cluster import PODS
from lab.liqo import AUTHENTICATED, create_slice, slice_path
from lab.objects import ORIGIN, node, pod
from lab.peering import NAMESPACES, Peering
from lab.processes import wait_for
from lab.webhook import PRIORITY_CLASSES, review_of
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from tests.support.helpers import one_message, run_cli, write_policy

NEW_ORIGIN = "offloading.liqo.io/origin"
POOLS = [{"name": "firm"}, {"name": "spare", "capacity": "idle"}]
ONLY_IDLE = [{"id": "rome", "pools": ["spare"]}]


def shadow(labels=None, **spec):
    return {
        "metadata": {"generateName": "p", "labels": labels or {}},
        "spec": pod("p", {"cpu": "1"}, on=None, **spec)["spec"],
    }


def outcome(reply):
    """The QoS class, or why the pod was refused."""
    return reply.json()["status"]["qosClass"] if reply.ok else reply.json()["message"]


def test_a_peer_cannot_pose_as_another_or_name_a_node_or_a_closed_pool(cluster, webhook):
    running, rome = webhook(pools=POOLS, peers=ONLY_IDLE, unknownPeers="deny"), Peering(cluster.api)
    assert "says 'oslo', in a namespace of the peer 'rome'" in outcome(rome.create(shadow({ORIGIN: "oslo"})))
    assert "name different peers" in outcome(rome.create(shadow({ORIGIN: "rome", NEW_ORIGIN: "oslo"})))
    assert "cannot name its node" in outcome(rome.create(shadow(nodeName="a")))
    assert "opens no pool to the peer 'oslo'" in outcome(Peering(cluster.api, "oslo").create(shadow()))
    made = rome.create(shadow({"virtualkubelet.liqo.io/nodename": "firm"})).json()
    assert (made["status"]["qosClass"], made["metadata"]["labels"][NEW_ORIGIN]) == ("BestEffort", "rome")
    assert running.metric('admissions_total{outcome="refused"}') == 4

    def update(patch):
        return outcome(cluster.api.send("PATCH", f"{rome.pods}/{made['metadata']['name']}", patch))

    assert "name different peers" in update({"metadata": {"labels": {ORIGIN: "oslo"}}})
    assert "cannot change" in update({"metadata": {"labels": {NEW_ORIGIN: None}}})
    opening = [*made["spec"]["tolerations"], {"operator": "Exists"}]
    assert "cannot gain a toleration" in update({"spec": {"tolerations": opening}})
    assert update({"metadata": {"labels": {ORIGIN: "rome", "app": "x"}}}) == "BestEffort"

    write_policy(running.policy, pools=POOLS)
    wait_for(lambda: outcome(rome.create(shadow())) == "Burstable")


def test_a_peers_pod_preempts_nobody_and_repels_no_owner(cluster, webhook):
    api, rome = cluster.api, Peering(cluster.api)
    critical = shadow(priorityClassName="system-node-critical")
    without_class = webhook(share=100, flags=())
    spec = rome.create(critical).json()["spec"]
    assert (spec.get("priorityClassName"), spec["priority"]) == (None, 0)
    without_class.kill()

    webhook(share=100)
    api.call("POST", PRIORITY_CLASSES, {"metadata": {"name": "usual"}, "value": 1000, "globalDefault": True})
    try:
        wait_for(lambda: api.call("POST", f"{PODS}?dryRun=All", pod())["spec"]["priority"] == 1000)
        for each in (critical, shadow()):
            spec = rome.create(each).json()["spec"]
            assert (spec["priority"], spec["preemptionPolicy"]) == (0, "Never")
    finally:
        api.call("DELETE", f"{PRIORITY_CLASSES}/usual")
    term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {}}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    everywhere = {
        "podAntiAffinity": {required: [term | {"namespaceSelector": {}, "namespaces": ["default"]}]}
    }
    stored = rome.create(shadow(affinity=everywhere)).json()["spec"]["affinity"]
    assert stored["podAntiAffinity"] == {required: [term]}


def test_an_idle_grant_or_a_forged_one_makes_no_firm_pod(cluster, webhook, controller):
    api, rome = cluster.api, Peering(cluster.api)
    api.create(
        node("a", {BATCH_CPU: "4000", BATCH_MEMORY: "8Gi"}), pod("owner", {"cpu": "8", "memory": "32Gi"})
    )
    running = webhook(pools=POOLS)
    slices = controller("slice-controller", "--class-name=exact", "--policy", running.policy)
    create_slice(api, "firm", {"cpu": "2"})
    wait_for(lambda: "holds no grant" in outcome(rome.create(shadow())))
    create_slice(api, "loan", {"cpu": "2"}, annotations={"resourcereader.io/pool": "spare"})
    wait_for(lambda: outcome(rome.create(shadow())) == "BestEffort")

    slices.kill()
    accepted = {
        "conditions": [AUTHENTICATED, {"type": "Resources", "status": "Accepted"}],
        "resources": {"cpu": "2"},
    }
    forged = accepted | {"nodeLabels": {"resourcereader.io/pool": "firm"}, "nodeSelector": None}
    for name in ("firm", "loan"):
        api.call("PATCH", f"{slice_path(name)}/status", {"status": forged})
    create_slice(api, "made-up", {"cpu": "2"}, class_name="mine", status=forged)
    wait_for(lambda: running.metric('informer_objects{resource="resourceslices"}') == 3)
    assert outcome(rome.create(shadow({"offloading.liqo.io/nodename": "firm"}))) == "BestEffort"


@pytest.mark.parametrize(
    "edit", [{"spec": {"class": "default"}}, {"metadata": {"labels": {"liqo.io/replicated": None}}}]
)
def test_a_slice_that_is_taken_from_the_controller_opens_no_pool_and_is_recorded_when_it_is_back(
    cluster, webhook, controller, edit
):
    api, rome = cluster.api, Peering(cluster.api)
    api.create(
        node("a", {BATCH_CPU: "4000", BATCH_MEMORY: "8Gi"}), pod("owner", {"cpu": "8", "memory": "32Gi"})
    )
    controller("slice-controller", "--class-name=exact", "--policy", webhook(pools=POOLS).policy)
    create_slice(api, "loan", {"cpu": "2"}, annotations={"resourcereader.io/pool": "spare"})
    wait_for(lambda: outcome(rome.create(shadow())) == "BestEffort")
    api.call("PATCH", slice_path("loan"), edit)
    wait_for(lambda: "grant.exact" not in api.send("GET", f"{NAMESPACES}/default/configmaps").text)
    wait_for(lambda: "holds no grant" in outcome(rome.create(shadow())))
    api.call(
        "PATCH",
        slice_path("loan"),
        {"spec": {"class": "exact"}, "metadata": {"labels": {"liqo.io/replicated": "true"}}},
    )
    wait_for(lambda: outcome(rome.create(shadow())) == "BestEffort")


def test_with_the_webhook_down_only_peers_and_borrowers_are_refused(cluster, webhook):
    api, rome = cluster.api, Peering(cluster.api)
    running = webhook(share=100)
    earlier = rome.create(shadow()).json()
    running.kill()
    labels = {
        "resourcereader": {"resourcereader.io/capacity": "idle"},
        "opted-in": {"resourcereader.io/capacity": "idle"},
        "may-opt-in": {"resourcereader.io/capacity": "allowed"},
        "liqo-tenant-rome": {"liqo.io/remote-cluster-id": "rome", "liqo.io/tenant-namespace": "true"},
    }
    for name, each in labels.items():
        api.call("POST", NAMESPACES, {"metadata": {"name": name, "labels": each}})

    def admitted(namespace, labels=None):
        reply = api.send("POST", f"{NAMESPACES}/{namespace}/pods", shadow(labels))
        assert reply.ok or "failed calling webhook" in reply.text
        return reply.ok

    assert all(map(admitted, ("default", "resourcereader", "may-opt-in", "liqo-tenant-rome")))
    assert admitted("kube-system", {ORIGIN: "rome"})
    assert not any(map(admitted, (rome.namespace, "opted-in")))
    assert not admitted("default", {ORIGIN: "rome"})
    assert not admitted("may-opt-in", {"resourcereader.io/capacity": "idle"})
    path = f"{rome.pods}/{earlier['metadata']['name']}"
    assert api.send("PATCH", path, {"metadata": {"labels": {"app": "x"}}}).ok
    assert api.send("DELETE", path).ok


@pytest.mark.parametrize("amount", ["5000m", "5"])
def test_a_batch_amount_in_the_wrong_unit_gets_a_warning(cluster, webhook, amount):
    webhook(share=100)
    reply = cluster.api.send("POST", PODS, pod("p", {BATCH_CPU: amount}, on=None, origin="rome"))
    assert "so this is 5 millicores" in reply.headers["Warning"]


def test_a_malformed_or_huge_review_is_refused_clearly(webhook):
    running = webhook(pools=POOLS[1:])
    for body, status, complaint in (
        (b"", 400, "this is no AdmissionReview"),
        (b'{"request": {"uid": "\xff"}}', 400, "this is no AdmissionReview"),
        (b"{}", 400, "missing required field `request`"),
        (b'{"request": {"uid": "1", "namespace": "../x"}}', 400, "$.request.namespace"),
        (b'{"request": {"uid": "1", "object": ' + b"[" * 100_000, 400, "nested too deeply"),
        (b" " * (9 << 20), 413, "larger than the limit of 8 MiB"),
    ):
        reply = running.session.post(running.url, data=body, timeout=30)
        assert (reply.status_code, complaint in reply.text) == (status, True), reply.text
    for spec, complaint in (
        ({"containers": []}, "$.spec.containers"),
        ({"tolerations": "all"}, "$.spec.tolerations"),
        ({"resources": {"requests": {"cpu": "-1"}}}, "requests.cpu: '-1' is negative"),
    ):
        response = running.ask(review_of(pod(on=None, origin="rome", **spec)))
        assert (response["allowed"], response["status"]["code"]) == (False, 400)
        assert complaint in response["status"]["message"]


def test_a_new_certificate_is_served_and_a_broken_one_is_not(webhook):
    running, other = webhook(share=100), trustme.CA()
    issued = other.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA)
    for content in (issued.private_key_and_cert_chain_pem.bytes(), b"half a file"):
        running.pem.write_bytes(content)
        served = ssl.get_server_certificate(("127.0.0.1", running.port))
        assert served == issued.cert_chain_pems[0].bytes().decode()


def test_files_that_cannot_be_used_stop_it_with_one_message(cluster, tmp_path):
    missing = tmp_path / "none.pem"
    result = run_cli(
        "webhook", "--kubeconfig", cluster.kubeconfig, "--tls-cert", missing, "--tls-key", missing
    )
    assert "none.pem: cannot be read" in one_message(result)
