"""Objects that a real API server accepts neither end a daemon nor hide the objects after them."""

import json

import pytest

from lab.cluster import NODES, PODS
from lab.crds import NODE_SLOS, put_node_slo
from lab.lending import borrower, lending_node
from lab.liqo import API, create_slice, install_liqo_crds, slice_path
from lab.objects import container, node, pod
from lab.processes import wait_for
from resourcereader_agent.host.pretend_host import PretendHost
from tests.server.slices.test_controller import granted
from tests.server.slo.conftest import api  # noqa: F401
from tests.support.agent import put_config
from tests.support.helpers import Peer
from tests.support.mutations import nested
from tests.support.samples import ALIAS_TOWER

TENANTS = f"{API}/namespaces/default/tenants"


@pytest.fixture(autouse=True)
def _cleared_unread(api):  # noqa: F811
    """The cluster's own clean-up decodes each reply, and these are too deep for that."""
    yield
    api.send("DELETE", PODS, {"kind": "DeleteOptions", "apiVersion": "v1", "gracePeriodSeconds": 0})
    api.send("DELETE", NODES)


def send_deep(server, method, path, body, deep):
    """With `deep`, which is JSON, in the place of the text "deep". The reply is left unread."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    data = json.dumps(body).replace('"deep"', deep)
    reply = server._session.request(method, server.url + path, data=data, headers={"Content-Type": kind})
    assert reply.ok, reply.text[:500]


def deepen(server, path):
    """Whoever may write an object of any kind may also write its managed fields."""
    entry = {"manager": "m", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1"}
    body = {"metadata": {"managedFields": [entry | {"fieldsV1": "deep"}]}}
    send_deep(server, "PATCH", path, body, '{"f:a":' * 1200 + "{}" + "}" * 1200)
    assert server.send("GET", path).text.count('"f:a"') == 1200


def create_odd_nodes_and_pods(server):
    odd = node("odd", {"cpu": "1e1001", "memory": "1n", "pods": "+1", "example.com/x": "9Ei"}, ready="")
    odd["status"]["conditions"][0]["lastHeartbeatTime"] = "0000-01-01T00:00:00Z"
    odd["metadata"]["annotations"] = {"node.koordinator.sh/network-bandwidth": "\0", "empty": None}
    nonsense = {"containerStatuses": [container("app", {"cpu": "-1"}, containerID="../..")]}
    server.create(
        odd,
        pod("huge", {"memory": "1e1001"}, terminationGracePeriodSeconds=2**63 - 1),
        pod("tiny", {"cpu": "1e-20", "memory": "1."}, status={"startTime": "0000-01-01T00:00:00Z"}),
        pod("null", {"cpu": None}, status=nonsense),
        borrower("nested"),
    )
    server.call("DELETE", f"{PODS}/huge")
    deepen(server, f"{PODS}/nested")
    deepen(server, f"{NODES}/odd")


def test_the_server(cluster, serve):
    cluster.api.create(node())
    create_odd_nodes_and_pods(cluster.api)
    server = serve("--kubeconfig", cluster.kubeconfig)
    cluster.api.create(node("b", {"cpu": "100"}))
    wait_for(lambda: Peer(server.address).cpu() == "107999m")
    assert "passing over" not in server.output


def test_the_agent(cluster, start_agent, tmp_path):
    server = cluster.api
    server.create(lending_node("8", "32Gi"))
    create_odd_nodes_and_pods(server)
    put_node_slo(server, "a", {})
    send_deep(server, "PATCH", f"{NODE_SLOS}/a", {"spec": {"extensions": "deep"}}, nested(600))
    agent = start_agent(PretendHost(tmp_path / "host", cores=8, memory_bytes=32 << 30).root, ready=False)
    wait_for(lambda: "configured: lending" in agent.output)
    server.call("PATCH", f"{NODES}/a", {"metadata": {"labels": None}})
    wait_for(lambda: "has not opted in" in agent.output)
    put_config(cluster, ALIAS_TOWER + "globalConfig: *a40")
    wait_for(lambda: "nested more than" in agent.output)
    assert "passing over" not in agent.output


def test_the_slo_controller(cluster, controller):
    server = cluster.api
    server.create(node())
    create_odd_nodes_and_pods(server)
    put_node_slo(server, "a", {})
    send_deep(server, "PATCH", f"{NODE_SLOS}/a", {"spec": {"extensions": "deep"}}, nested(600))
    controller("slo-controller")

    def written(name):
        return "cpuBurstStrategy" in server.send("GET", f"{NODE_SLOS}/{name}").text

    wait_for(lambda: written("a") and written("odd"))
    assert server.send("GET", f"{NODE_SLOS}/a").text.count('{"a":') >= 600
    send_deep(server, "PATCH", f"{NODE_SLOS}/odd", {"spec": {"extensions": "deep"}}, nested(1200))
    server.call("DELETE", f"{NODE_SLOS}/a")
    wait_for(lambda: written("a"))


def test_the_slice_controller(cluster, controller):
    server = cluster.api
    install_liqo_crds(server)
    server.create(node())
    try:
        for index, spec in enumerate(["text", [1], {"unused": "deep"}]):
            tenant = {"apiVersion": API.removeprefix("/apis/"), "kind": "Tenant", "spec": spec}
            send_deep(server, "POST", TENANTS, tenant | {"metadata": {"name": f"t{index}"}}, nested(1200))
        daemon = controller("slice-controller", "--class-name", "exact")
        for index, status in enumerate([{"conditions": [None]}, {"conditions": 1}]):
            create_slice(server, f"odd{index}", {"cpu": "1"}, status=status)
        create_slice(server, "list", [1])
        granted(server, "good", "1")
        daemon.require_alive()
    finally:
        for path in (slice_path(), TENANTS):
            server.send("DELETE", path)
