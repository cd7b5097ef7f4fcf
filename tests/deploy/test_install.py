"""`helm install` on a real API server. Each part runs with its manifest's arguments and its own account."""

import asyncio
import json
import os
import re
from base64 import b64decode
from contextlib import ExitStack, contextmanager
from functools import partial

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from lab.cgroups import folder_of
from lab.cluster import NODES, PODS, RBAC, Cluster
from lab.crds import DEFINITIONS, NODE_SLO_CRD, NODE_SLOS, install_crd, remove_crd
from lab.helm import CHART, NAMESPACE, OURS, Helm, token_of
from lab.lending import batch, borrower, create_pod, lending_node, running_pod
from lab.liqo import create_slice, install_liqo_crds, slice_path
from lab.objects import node, pod
from lab.processes import free_port, wait_for
from lab.server import Daemon
from lab.webhook import REGISTRATIONS
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.model.reports import AGENT_LABEL, EVICTING_TAINT, SILENT_LABEL
from resourcereader.model.resources import BATCH_CPU
from resourcereader_agent.cluster.kube_actions import KubeActions
from resourcereader_agent.model.objects import agent_pod
from tests.support.agent import EVENTS, batch_cpu, events, terminating
from tests.support.helpers import Peer

CRD = "nodeslos.slo.koordinator.sh"
VALUES = {
    "sliceController": {"enabled": True},
    "webhook": {"enabled": True},
    "policy": {"peers": [{"id": "rome"}]},
    "networkPolicy": {"enabled": True},
    "monitoring": {"dashboard": True},
}


@pytest.fixture(scope="module")
def installed(programs, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("installed")) as cluster:
        install_liqo_crds(cluster.api)
        cluster.helm = Helm(cluster.folder, cluster.kubeconfig)
        cluster.helm.install(VALUES)
        yield cluster


@pytest.fixture
def cluster(installed):
    yield installed
    installed.api.call("DELETE", f"{OURS}/pods?gracePeriodSeconds=0")
    installed.api.clear()


@pytest.fixture
def launch(cluster, tree, tmp_path):
    """Plays the kubelet: only paths and addresses are changed."""
    grpc = f"127.0.0.1:{free_port()}"

    def start(kind, component):
        workload = cluster.api.call(
            "GET", f"/apis/apps/v1/namespaces/{NAMESPACE}/{kind}/resourcereader-{component}"
        )
        spec = workload["spec"]["template"]["spec"]
        account, (command, *arguments) = spec["serviceAccountName"], spec["containers"][0]["args"]
        (tmp_path / "policy").write_text(
            cluster.api.call("GET", f"{OURS}/configmaps/resourcereader-policy")["data"]["policy.yaml"]
        )
        if component == "agent":
            (projected,) = (
                each["projected"]["sources"][0] for each in spec["volumes"] if each["name"] == "token"
            )
            audience = projected["serviceAccountToken"]["audience"]
            (tmp_path / "token").write_text(token_of(cluster, account, audiences=[audience]))
        local = {
            "--listen": grpc,
            "--operator-port": 0,
            "--server": grpc,
            "--policy": tmp_path / "policy",
            "--token-file": tmp_path / "token",
        }
        if component == "webhook":
            for name, text in cluster.api.call("GET", f"{OURS}/secrets/{account}")["data"].items():
                (tmp_path / name).write_bytes(b64decode(text))
            local |= {
                "--listen": f"127.0.0.1:{start.webhook_port}",
                "--tls-cert": tmp_path / "tls.crt",
                "--tls-key": tmp_path / "tls.key",
            }
        local |= {"--host-root": tree.host_root, "--state-dir": tmp_path / "state"}
        flags = [
            f"{flag}={local[flag]}" if flag in local else argument
            for argument in arguments
            if (flag := argument.partition("=")[0]) != "--http-listen"
        ]
        user = {"token": token_of(cluster, account)}
        kubeconfig = cluster.write_kubeconfig(tmp_path / component, user=user, namespace=NAMESPACE)
        environment = os.environ | {"KUBECONFIG": str(kubeconfig), "KUBE_NODE_NAME": "a"}
        started.append(stack.enter_context(Daemon(tmp_path, command, *flags, env=environment)))
        started[-1].wait_until_ready()
        return started[-1]

    started, start.grpc, start.webhook_port = [], grpc, free_port()
    with ExitStack() as stack:
        yield start
    for daemon in started:
        assert not re.search("Traceback|not allowed|forbidden", daemon.output), daemon.output


def named_in_alerts_and_dashboard():
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    rules = yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]
    queries = [
        each["expr"] for each in (*rules, *(target for panel in panels for target in panel["targets"]))
    ]
    return set(re.findall(r'(resourcereader_\w+)(?:\{(\w+)="([^"]*)"\})?', " ".join(queries)))


def exported_by(daemons):
    families = [
        each for daemon in daemons for each in text_string_to_metric_families(daemon.get("/metrics").text)
    ]
    samples = [sample for family in families for sample in family.samples]
    without_samples = {(each.name, "", "") for each in families if each.name.endswith("peer_overuse")}
    without_samples |= {(name, "resource", "cpu") for name, _, _ in without_samples}
    return without_samples | {
        (each.name, *label) for each in samples for label in (("", ""), *each.labels.items())
    }


def test_every_component_does_its_job_under_its_own_account_and_standing_down_undoes_it(
    cluster, launch, tree
):
    api = cluster.api
    api.create(lending_node("64", "1Ti"), node("gone", {"cpu": "2"}))
    untouched_node = api.call("GET", f"{NODES}/a")
    tree.run(create_pod(cluster, running_pod("owner", {"cpu": "64", "memory": "1Ti"}, limits=False)))
    job = create_pod(cluster, running_pod("borrower", batch(500), terminationGracePeriodSeconds=600))
    tree.run(job, mib=20)
    untouched_files = tree.settings()
    daemons = [
        launch("deployments", name) for name in ("server", "slo-controller", "slice-controller", "webhook")
    ]
    daemons.append(agent := launch("daemonsets", "agent"))

    wait_for(lambda: batch_cpu(Peer(launch.grpc).read()))
    wait_for(lambda: daemons[0].metric('agents{state="lending"}') == 1)
    create_slice(api, "s", {"cpu": "1", BATCH_CPU: "1000"})
    wait_for(lambda: api.call("GET", slice_path("s"))["status"].get("resources"))
    assert "grant.exact." in api.send("GET", f"{OURS}/configmaps/resourcereader-grants").text
    wait_for(lambda: api.send("GET", f"{NODE_SLOS}/gone").ok)
    api.call("DELETE", f"{NODES}/gone")
    wait_for(lambda: not api.send("GET", f"{NODE_SLOS}/gone").ok)
    wait_for(lambda: tree.path(folder_of(job), "cpu.cfs_quota_us").read_text() == "50000\n")

    pressure = {"enable": True, "memoryEvictThresholdPercent": 0, "cpuSuppressPolicy": "cfsQuota"}
    config = {"resource-threshold-config": {"clusterStrategy": pressure}, "cpu-burst-config": "{"}
    cluster.helm.install(VALUES | {"sloController": {"config": config}})
    wait_for(lambda: terminating(cluster) == {"borrower": 15})
    wait_for(lambda: {("borrower", "Evicted"), ("s", "Granted")} <= events(cluster))
    wait_for(lambda: "SLOCfgUnmarshalFailed" in api.send("GET", f"{OURS}/events").text)
    wait_for(lambda: "memoryEvict" in api.send("GET", f"{OURS}/configmaps/resourcereader-slo-last-good").text)
    assert named_in_alerts_and_dashboard() - exported_by(daemons) == set()

    agent.kill()
    assert api.call("GET", f"{NODES}/a")["spec"]["taints"][0]["key"] == EVICTING_TAINT
    cluster.helm.install({"agent": {"standDown": True}}, "--reuse-values")
    assert "memoryEvict" in api.send("GET", f"{OURS}/configmaps/resourcereader-slo-last-good").text
    launch("daemonsets", "agent")
    now = api.call("GET", f"{NODES}/a")
    assert (now["metadata"]["labels"], now["spec"], now["status"]) == (
        untouched_node["metadata"]["labels"],
        untouched_node["spec"],
        untouched_node["status"],
    )
    assert tree.settings() == untouched_files


@contextmanager
def webhook_behind_its_service(cluster, launch):
    api, daemon = cluster.api, launch("deployments", "webhook")
    service, registration = f"{OURS}/services/resourcereader-webhook", f"{REGISTRATIONS}/resourcereader"
    api.call("PATCH", service, {"spec": {"type": "ExternalName", "externalName": "localhost"}})
    webhooks = api.call("GET", registration)["webhooks"]
    for each in webhooks:
        each["clientConfig"]["service"]["port"] = launch.webhook_port
    api.call("PATCH", registration, {"webhooks": webhooks})
    try:
        yield daemon
    finally:
        for path in (service, registration):
            api.call("DELETE", path)
        cluster.helm.install(VALUES)


def test_the_api_server_trusts_the_charts_certificate_and_an_upgrade_keeps_it(cluster, launch):
    api, secret = cluster.api, f"{OURS}/secrets/resourcereader-webhook"
    before = api.call("GET", secret)["data"]
    cluster.helm.install(VALUES | {"policy": {"pools": [{"capacity": "idle"}]}})
    assert api.call("GET", secret)["data"] == before
    with webhook_behind_its_service(cluster, launch):
        plain = pod("plain", {"cpu": "1"}, on=None, origin="milan")
        made = wait_for(lambda: (reply := api.send("POST", PODS, plain)).ok and reply.json())
        assert (made["status"]["qosClass"], made["spec"]["preemptionPolicy"]) == ("BestEffort", "Never")


def test_the_webhook_spares_an_agents_eviction_the_search_and_nothing_depends_on_it(cluster, launch):
    cluster.api.create(node("a"), node("b"), pod("mine"), pod("theirs", on="b"))
    uid = cluster.api.call("GET", f"{PODS}/theirs")["metadata"]["uid"]
    token = token_of(cluster, "resourcereader-agent")

    def may_evict(name, **metadata):
        metadata = {"name": name} | (metadata or {"labels": {AGENT_LABEL: "true"}})
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata}
        reply = cluster.api.send("POST", f"{PODS}/{name}/eviction?dryRun=All", eviction, token=token)
        assert reply.ok or "an agent may" in reply.text, reply.text
        return reply.ok

    def searches():
        metrics = cluster.api.send("GET", "/metrics").text
        return re.findall(r'policy_check_total\{.*policy="resourcereader-agent-own-pods".*', metrics)

    with webhook_behind_its_service(cluster, launch) as webhook:
        wait_for(lambda: not may_evict("theirs"))
        wait_for(lambda: may_evict("mine") and webhook.metric('admissions_total{outcome="vouched"}'))
        before = searches()
        assert (may_evict("mine"), searches()) == (True, before)
        assert (may_evict("theirs"), may_evict("theirs", uid=uid)) == (False, False)
        assert searches() != before
        webhook.kill()
        assert (may_evict("mine"), may_evict("theirs"), may_evict("theirs", uid=uid)) == (True, False, False)


def test_only_the_provider_may_write_a_slices_status(cluster):
    api = cluster.api
    create_slice(api, "guarded", {"cpu": "1"})
    _, consumer = cluster.service_account({"resourceslices": ["*"], "resourceslices/status": ["*"]})
    api.call("POST", "/api/v1/namespaces", {"metadata": {"name": "liqo"}})
    api.call("POST", "/api/v1/namespaces/liqo/serviceaccounts", {"metadata": {"name": "manager"}})
    liqo = api.call("POST", "/api/v1/namespaces/liqo/serviceaccounts/manager/token", {"spec": {}})["status"][
        "token"
    ]
    rule = {"apiGroups": ["*"], "resources": ["resourceslices/status"], "verbs": ["patch"]}
    api.call("POST", f"{RBAC}/clusterroles", {"metadata": {"name": "liqo"}, "rules": [rule]})
    subject = {"kind": "ServiceAccount", "name": "manager", "namespace": "liqo"}
    binding = {
        "metadata": {"name": "liqo"},
        "roleRef": {"kind": "ClusterRole", "name": "liqo"},
        "subjects": [subject],
    }
    api.call("POST", f"{RBAC}/clusterrolebindings", binding)

    def write(token):
        grant = {"status": {"resources": {"cpu": "64"}}}
        return api.send("PATCH", f"{slice_path('guarded')}/status?dryRun=All", grant, token=token)

    wait_for(lambda: "only the provider may write" in write(consumer).text)
    wait_for(lambda: write(liqo).ok)
    assert api.send("PATCH", slice_path("guarded"), {"spec": {"resources": {"cpu": "2"}}}, token=consumer).ok


def test_a_borrower_that_is_deleted_past_its_budget_is_told_why(cluster):
    ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    cluster.api.create(node("a"), pod("owner"), pod("job", batch(1), status=ready))
    token = token_of(cluster, "resourcereader-agent")
    kubeconfig = cluster.write_kubeconfig(cluster.folder / "agent", user={"token": token})

    def may(name, patch):
        return permitted(cluster, "resourcereader-agent", "PATCH", f"{PODS}/{name}/status", patch)

    wait_for(
        lambda: not may("owner", {"status": {"conditions": [{"type": "DisruptionTarget", "status": "True"}]}})
    )
    for patch in (
        {"status": {"phase": "Failed"}},
        {"status": {"conditions": []}},
        {"metadata": {"labels": {"a": "b"}}},
    ):
        assert not may("job", patch), patch

    async def delete():
        async with ApiClient(Credentials(ClusterLocation(kubeconfig=str(kubeconfig)))) as client:
            victim = agent_pod(cluster.api.send("GET", f"{PODS}/job").content)
            await KubeActions(client, "a", None).delete(victim, 15, "memory is short")

    asyncio.run(delete())
    conditions = cluster.api.call("GET", f"{PODS}/job")["status"]["conditions"]
    assert {each["type"]: each.get("reason") for each in conditions} == {
        "Ready": None,
        "DisruptionTarget": "LoanTakenBack",
    }
    assert terminating(cluster) == {"job": 15}


def test_an_agent_is_held_to_its_own_node_and_its_pods(cluster):
    taint = {"key": EVICTING_TAINT, "effect": "NoSchedule"}
    cluster.api.create(node("a"), node("b"), pod("mine"), pod("theirs", on="b"), pod("unbound", on=None))
    token = token_of(cluster, "resourcereader-agent")

    def allowed(method, path, body):
        reply = cluster.api.send(method, f"{path}?dryRun=All", body, token=token)
        assert reply.ok or "an agent may" in reply.text, reply.text
        return reply.ok

    def may_evict(name, label=AGENT_LABEL):
        metadata = {"name": name, "labels": {label: "true"}}
        return allowed(
            "POST",
            f"{PODS}/{name}/eviction",
            {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata},
        )

    lending = {
        "metadata": {"labels": {AGENT_LABEL: "true"}},
        "status": {"allocatable": {BATCH_CPU: "5"}},
    }
    wait_for(lambda: not allowed("PATCH", f"{NODES}/b/status", lending) and not may_evict("theirs"))
    wait_for(lambda: not may_evict("theirs", label="other"))
    assert allowed("PATCH", f"{NODES}/a/status", lending)
    assert allowed("PATCH", f"{NODES}/a", {"spec": {"taints": [taint]}})
    assert (may_evict("mine"), may_evict("unbound")) == (True, False)
    for path, patch in (
        ("b", {"spec": {"taints": [taint]}}),
        ("a", {"spec": {"taints": [taint | {"effect": "NoExecute"}]}}),
        ("a", {"spec": {"unschedulable": True}}),
        ("a", {"metadata": {"labels": {"trusted": "yes"}}}),
        ("a", {"metadata": {"annotations": {"x": "y"}}}),
        ("a/status", {"status": {"allocatable": {"cpu": "1000"}}}),
        ("a/status", {"status": {"capacity": {"memory": None}}}),
        ("a/status", {"status": {"conditions": []}}),
    ):
        assert not allowed("PATCH", f"{NODES}/{path}", patch), patch
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "theirs"}}
    assert cluster.api.send("POST", f"{PODS}/theirs/eviction", eviction).ok


def test_an_agents_evictions_do_not_queue_behind_the_agents_lists(cluster):
    token = token_of(cluster, "resourcereader-agent")

    def level_of(method, path):
        return cluster.api.send(method, path, {}, token=token).headers["X-Kubernetes-Pf-Prioritylevel-Uid"]

    wait_for(lambda: level_of("POST", f"{PODS}/none/eviction") != level_of("GET", PODS))


def permitted(cluster, account, method, path, body=None):
    reply = cluster.api.send(method, f"{path}?dryRun=All", body, token=token_of(cluster, account))
    assert reply.ok or re.search("an? (agent|server) may", reply.text), reply.text
    return reply.ok


def test_an_agent_may_delete_only_its_nodes_borrowers_and_count_up_only_its_own_events(cluster):
    borrowers = (
        borrower("annotated"),
        pod("labelled", labels={"koordinator.sh/qosClass": "BE"}),
        pod("requesting", batch(1)),
    )
    cluster.api.create(node("a"), pod("owner"), borrower("far", on="b"), *borrowers)
    may = partial(permitted, cluster, "resourcereader-agent")
    wait_for(lambda: not may("DELETE", f"{PODS}/owner"))
    assert not may("DELETE", f"{PODS}/far")
    assert [may("DELETE", f"{PODS}/{each['metadata']['name']}") for each in borrowers] == [True] * 3
    sources = {
        "mine": ("resourcereader-agent", "a"),
        "far": ("resourcereader-agent", "b"),
        "other": ("kubelet", "a"),
    }
    for name, (component, host) in sources.items():
        about = {"involvedObject": {"namespace": "default"}, "source": {"component": component, "host": host}}
        cluster.api.call("POST", EVENTS, {"metadata": {"name": name}} | about)
    assert [may("PATCH", f"{EVENTS}/{name}", {"count": 2}) for name in sources] == [True, False, False]


def test_a_peers_borrower_keeps_its_mark_and_a_local_one_may_lose_it(cluster):
    marked = {"koordinator.sh/qosClass": "BE"}
    # In the one namespace where no webhook is needed.
    for made in (pod("theirs", labels=marked, origin="rome"), pod("ours", labels=marked)):
        made["metadata"]["namespace"], made["spec"]["serviceAccountName"] = NAMESPACE, "resourcereader-agent"
        cluster.api.call("POST", f"{OURS}/pods", made)

    def may_relabel(name, labels):
        return cluster.api.send(
            "PATCH", f"{OURS}/pods/{name}?dryRun=All", {"metadata": {"labels": labels}}
        ).ok

    wait_for(lambda: not may_relabel("theirs", dict.fromkeys(marked)))
    assert may_relabel("theirs", {"other": "label"})
    assert may_relabel("ours", dict.fromkeys(marked))


def test_a_server_may_only_lower_a_marked_nodes_batch_resources(cluster):
    lent = {"cpu": "8", BATCH_CPU: "5k", "kubernetes.io/batch-memory": "4Gi"}
    cluster.api.create(node("a", lent, labels={AGENT_LABEL: "true"}), node("unmarked", lent))

    def may(name, patch):
        return permitted(cluster, "resourcereader-server", "PATCH", f"{NODES}/{name}/status", patch)

    lower = {"status": {part: {BATCH_CPU: "500"} for part in ("capacity", "allocatable")}}
    wait_for(lambda: not may("unmarked", lower))
    assert may("a", lower)
    assert may("a", {"metadata": {"labels": {SILENT_LABEL: "true"}}})
    for patch in (
        {"status": {"allocatable": {BATCH_CPU: "5001"}}},
        {"status": {"allocatable": {"cpu": "1"}}},
        {"status": {"conditions": []}},
        {"metadata": {"labels": {AGENT_LABEL: None}}},
    ):
        assert not may("a", patch), patch


def test_uninstalling_keeps_only_the_crd_and_one_that_is_not_ours_is_left_alone(cluster):
    api = cluster.api
    cluster.helm("uninstall", "resourcereader")
    try:
        assert "resourcereader" not in api.send("GET", "/apis/rbac.authorization.k8s.io/v1/clusterroles").text
        assert api.send("GET", f"{DEFINITIONS}/{CRD}").ok
        remove_crd(api, CRD)
        install_crd(api, yaml.safe_load(NODE_SLO_CRD.read_text()))
        theirs = api.call("GET", f"{DEFINITIONS}/{CRD}")
    finally:
        cluster.helm.install(VALUES)
    now = api.call("GET", f"{DEFINITIONS}/{CRD}")
    assert (now["spec"], now["metadata"]["generation"]) == (theirs["spec"], 1)
    assert not now["metadata"].keys() & {"labels", "annotations"}
