"""The chart on a real API server. A real server stands behind its pod, and the tests play the kubelet."""

import json
import signal
import subprocess
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
import trustme

from lab.cluster import NODES, RBAC, Cluster
from lab.forwarding import forwarding_kubelet
from lab.helm import NAMESPACE, OURS, Helm
from lab.lending import batch
from lab.liqo import create_slice, install_liqo_crds, slice_path
from lab.objects import node, pod
from lab.processes import Process, free_port, wait_for
from lab.server import COMMAND
from lab.webhook import REGISTRATIONS
from resourcereader.model.reports import AGENT_LABEL, OPT_IN_LABEL
from resourcereader.wire.resource_reader_pb2 import NodeReport
from tests.support.helpers import Peer, one_message, run_cli

APPS = f"/apis/apps/v1/namespaces/{NAMESPACE}"
POLICY_MAP = f"{OURS}/configmaps/resourcereader-policy"
POLICY = {"unknownPeers": "deny", "peers": [{"id": "rome", "share": 50}, {"id": "oslo"}]}
VALUES = {"policy": POLICY, "sliceController": {"enabled": True}, "webhook": {"enabled": True}}
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
LENDS = {OPT_IN_LABEL: "true", AGENT_LABEL: "true"}


@pytest.fixture(scope="module")
def installed(programs, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("installed")) as cluster, forwarding_kubelet(cluster) as status:
        install_liqo_crds(cluster.api)
        cluster.helm, cluster.kubelet = Helm(cluster.folder, cluster.kubeconfig), status
        cluster.helm.install(VALUES)
        # No webhook runs, and peers' pods must get in.
        webhooks = cluster.api.call("GET", f"{REGISTRATIONS}/resourcereader")["webhooks"]
        patch = {"webhooks": [each | {"rules": []} for each in webhooks]}
        cluster.api.call("PATCH", f"{REGISTRATIONS}/resourcereader", patch)
        yield cluster


class Fleet:
    def __init__(self, cluster, serve, folder):
        self.cluster, self.api, self.folder = cluster, cluster.api, folder
        self.api.create(node("a", batch(4000, 4096), labels=LENDS), node("b"))
        self.api.call("PATCH", f"{NODES}/a/status", {"status": cluster.kubelet})
        self.policy = folder / "policy.yaml"
        self.policy.write_text(self.api.call("GET", POLICY_MAP)["data"]["policy.yaml"])
        self.port = free_port()
        for component in ("server", "webhook", "slice-controller", "slo-controller"):
            self.start_pod("deployments", component)
        self.start_pod("daemonsets", "agent")
        flags = ("--policy", self.policy, "--operator-port", self.port, "--insecure-publish")
        self.server = serve("--kubeconfig", cluster.kubeconfig, *flags)
        self.report(1, state="Lending", batch_cpu_millicores=3000)

    def start_pod(self, kind, component):
        made = self.api.call("GET", f"{APPS}/{kind}/resourcereader-{component}")["spec"]["template"]
        container = made["spec"]["containers"][0]
        container["args"] = [each.replace("=6002", f"={self.port}") for each in container["args"]]
        container["resources"], made["spec"]["initContainers"] = {}, []
        made["metadata"]["name"], made["spec"]["nodeName"] = component, "a"
        self.api.call("POST", f"{OURS}/pods", made)
        self.api.call("PATCH", f"{OURS}/pods/{component}/status", {"status": READY})

    def report(self, made_at, **fields):
        message = NodeReport(node="a", made_at=made_at, **fields).SerializeToString()
        Peer(self.server.address).channel.stream_unary("/resource_reader/Publish")(iter([message]))

    def run(self, *words, kubeconfig=None):
        return run_cli(*words, "--kubeconfig", kubeconfig or self.cluster.kubeconfig)

    def data(self, *words, **options):
        result = self.run(*words, "-o", "json", **options)
        assert result.stderr == ""
        return json.loads(result.stdout)

    def only_fault(self, check):
        result = self.run("doctor", "-o", "json")
        faults = [each for each in json.loads(result.stdout)["findings"] if each["severity"] == "fault"]
        assert (result.returncode, [each["check"] for each in faults]) == (1, [check]), faults
        return " | ".join(faults[0][part] for part in ("problem", "cause", "mend"))

    def kubeconfig_that_may(self, **verbs):
        _, token = self.cluster.service_account(verbs)
        return self.cluster.write_kubeconfig(self.folder / "limited", user={"token": token})

    @contextmanager
    def without(self, path):
        stored = self.api.call("GET", path)
        self.api.call("DELETE", f"{path}?propagationPolicy=Background")
        try:
            yield
        finally:
            del stored["metadata"]["resourceVersion"]
            self.api.call("POST", path.rpartition("/")[0], stored)

    @contextmanager
    def with_data(self, path, data):
        before = self.api.call("GET", path)["data"]
        self.api.call("PATCH", path, {"data": data})
        try:
            yield
        finally:
            self.api.call("PATCH", path, {"data": before})


@pytest.fixture
def fleet(installed, serve, tmp_path):
    yield Fleet(installed, serve, tmp_path)
    for path in (f"{OURS}/pods", slice_path(), "/apis/apps/v1/namespaces/default/deployments"):
        installed.api.call("DELETE", f"{path}?gracePeriodSeconds=0")
    installed.api.clear()


def test_all_four_commands_work_with_a_kubeconfig_alone(fleet, console):
    fleet.api.create(pod("job", {"cpu": "2"}, origin="rome"), pod("lent", batch(500), origin="milan"))
    granted = {"resources": {"cpu": "3"}, "conditions": [{"type": "Resources", "status": "Accepted"}]}
    create_slice(fleet.api, "s", {"cpu": "3"}, status=granted)
    fleet.api.call("PATCH", f"{NODES}/b", {"spec": {"unschedulable": True}})

    status = fleet.data("status")
    peers = {each["id"]: each for each in status["peers"]}
    assert (status["server"], status["notes"], list(peers)) == ("server", [], ["milan", "oslo", "rome"])
    assert [peers["rome"][part]["cpu"] for part in ("offered", "granted", "held")] == ["4", "3", "2"]
    assert peers["milan"]["over"]["pods"] == "1"
    lender = status["nodes"][0]
    assert (lender["loan"]["cpu"], lender["borrowers"], lender["agent"]["state"]) == ("3", 1, "Lending")
    assert "the peer is not listed" in fleet.run("status").stdout

    assert "node b was cordoned" in fleet.run("history", "--cluster-id", "rome").stdout
    assert "share of 50%" in fleet.run("explain", "--installed", "--cluster-id", "rome").stdout
    result = fleet.run("doctor")
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "Faults: 0. Warnings: 1.")

    page = console("--kubeconfig", fleet.cluster.kubeconfig)
    assert all(words in page.send("/").text for words in ("rome", "oslo", "come from the server server"))
    assert "node b was cordoned" in page.send("/peer?id=rome").text
    wait_for(lambda: "default/lent" in page.send("/node?name=a").text)
    assert "-2 cores" in page.send("/what-if", {"policy": "share: 25"}).text
    assert "share: 50" in fleet.policy.read_text()


def test_a_healthy_installation_has_no_finding_also_under_the_account_of_helm_test(fleet):
    assert fleet.run("doctor").stdout == "Nothing is wrong.\n"
    hooks = [
        each
        for each in fleet.cluster.helm.rendered(VALUES, hooks=True)
        if "doctor" in each["metadata"]["name"]
    ]
    for each in (each for each in hooks if each["kind"] != "Pod"):
        group = "/api/v1" if each["kind"] == "ServiceAccount" else RBAC
        within = f"/namespaces/{home}" if (home := each["metadata"].get("namespace")) else ""
        fleet.api.call("POST", f"{group}{within}/{each['kind'].lower()}s", each)
    token = fleet.api.call("POST", f"{OURS}/serviceaccounts/resourcereader-doctor/token", {"spec": {}})[
        "status"
    ]
    kubeconfig = fleet.cluster.write_kubeconfig(fleet.folder / "test", user={"token": token["token"]})
    trustme.CA().cert_pem.write_to_path(fleet.folder / "tls.crt")
    flags = ("--namespace", NAMESPACE, "--certificate", fleet.folder / "tls.crt")
    assert fleet.run("doctor", *flags, kubeconfig=kubeconfig).stdout == "Nothing is wrong.\n"


def test_without_the_right_to_port_forward_the_figures_are_worked_out_under_the_installed_policy(fleet):
    kinds = ("nodes", "pods", "configmaps", "deployments", "daemonsets", "events", "resourceslices")
    reader = fleet.kubeconfig_that_may(**{kind: ["list"] for kind in kinds})
    status = fleet.data("status", kubeconfig=reader)
    assert [each["offered"]["cpu"] for each in status["peers"]] == ["16", "8"]
    assert (status["server"], status["nodes"][0]["agent"]["state"]) == ("", "Lending")
    assert "pods/portforward" in status["notes"][0]
    assert "not allowed to get and create pods/portforward" in one_message(
        fleet.run("history", kubeconfig=reader)
    )
    findings = fleet.data("doctor", kubeconfig=reader)["findings"]
    assert {each["check"] for each in findings} == {"not-checked"}


def test_a_user_with_no_rights_is_told_so(fleet):
    result = fleet.run("doctor", kubeconfig=fleet.kubeconfig_that_may(secrets=["patch"]))
    assert result.returncode == 1
    assert "not allowed to list" in result.stdout


def test_watching_follows_changes_and_outlasts_the_server(fleet):
    command = [*COMMAND, "status", "--watch", "-o", "json", "--kubeconfig", str(fleet.cluster.kubeconfig)]
    with Process(command, fleet.folder / "watch.log") as watch:
        wait_for(lambda: '"Lending"' in watch.output)
        fleet.report(2, state="Withdrawn", under_pressure=True, reason="memory is short")
        wait_for(lambda: "memory is short" in watch.output)
        fleet.server.kill()
        wait_for(lambda: "These figures are old" in watch.output)
        watch.require_alive()
    assert "error forwarding port" in fleet.data("status")["notes"][0]


def test_doctor_names_a_lending_node_with_no_agent(fleet):
    fleet.api.call("PATCH", f"{NODES}/b", {"metadata": {"labels": {OPT_IN_LABEL: "true"}}})
    assert "node b, so its owners are unguarded. | no agent's pod is on the node" in fleet.only_fault(
        "no-agent"
    )


def test_doctor_names_an_agent_that_cannot_act(fleet):
    fleet.report(2, state="Blind", reason="the cgroups are read-only")
    said = fleet.only_fault("agent-cannot-act")
    assert "node a" in said
    assert (
        "the cgroups are read-only | kubectl -n resourcereader exec agent -- resourcereader agent-check"
        in said
    )


def test_status_and_doctor_say_when_a_lending_node_has_nothing_to_lend(fleet):
    assert "no memory is lent: too little is idle" in " ".join(fleet.run("status").stdout.split())
    fleet.report(2, state="Lending")
    (finding,) = fleet.data("doctor")["findings"]
    assert (finding["check"], finding["mend"]) == ("nothing-lent", "resourcereader settings a")


def test_doctor_names_a_policy_that_is_not_in_force(fleet):
    with fleet.with_data(POLICY_MAP, {"policy.yaml": "shares: 80"}):
        assert "did you mean 'share'" in fleet.only_fault("policy")
    with fleet.with_data(POLICY_MAP, {"policy.yaml": "share: 80"}):
        assert "not in force yet" in fleet.only_fault("policy")
    # Only a server can find this one wrong.
    text = "pools: [{upstream: '127.0.0.1:1', tls: {ca: missing.crt}}]"
    with fleet.with_data(POLICY_MAP, {"policy.yaml": text}):
        fleet.policy.write_text(text)
        wait_for(lambda: fleet.server.metric('file_in_force{file="policy"}') == 0)
        assert "missing.crt" in fleet.only_fault("policy")


def test_doctor_names_an_idle_pool_with_no_webhook(fleet):
    fleet.policy.write_text(text := "pools: [{name: spare, capacity: idle}]")
    with fleet.with_data(POLICY_MAP, {"policy.yaml": text}), fleet.without(f"{REGISTRATIONS}/resourcereader"):
        said = fleet.only_fault("no-webhook")
    assert "idle pool spare" in said
    assert said.endswith("--reuse-values --set webhook.enabled=true")


@pytest.mark.parametrize(("days", "words"), [(9, "expires soon"), (-1, "has expired")])
def test_doctor_names_a_certificate_near_its_end(fleet, days, words):
    issued = trustme.CA().issue_cert("webhook", not_after=datetime.now(UTC) + timedelta(days=days))
    data = {"tls.crt": b64encode(issued.cert_chain_pems[0].bytes()).decode()}
    with fleet.with_data(f"{OURS}/secrets/resourcereader-webhook", data):
        assert f"{words}: the Secret resourcereader-webhook" in fleet.only_fault("certificate")


def test_doctor_names_missing_rights(fleet):
    with fleet.without(f"{RBAC}/clusterrolebindings/resourcereader-agent"):
        said = fleet.only_fault("missing-rights")
    assert "resourcereader-agent may not" in said
    assert "create pods/eviction" in said


@pytest.mark.parametrize(
    ("argument", "check", "mend"),
    [
        (
            "--resource-plugin-address=other.liqo:6001",
            "liqo",
            "resourcePluginAddress=resourcereader.resourcereader:6001",
        ),
        (
            "--default-resource-slice-class-enabled=true",
            "liqo-default-class",
            "defaultResourceSliceClassEnabled=false",
        ),
        ("--resource-plugin-address=resourcereader.resourcereader.svc:6001", None, None),
        ("--default-resource-slice-class-enabled=false", None, None),
    ],
)
def test_doctor_names_a_liqo_that_does_not_ask_us(fleet, argument, check, mend):
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "m", "image": "m", "args": [argument]}]},
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    made = {"metadata": {"name": "liqo-controller-manager"}, "spec": spec}
    fleet.api.call("POST", "/apis/apps/v1/namespaces/default/deployments", made)
    assert fleet.only_fault(check).endswith(mend) if check else fleet.data("doctor") == {"findings": []}


def test_doctor_names_a_peers_namespace_without_pod_security_and_its_command_mends_it(fleet, programs):
    for name, more in (("rome-jobs", {}), ("tenant", {"liqo.io/tenant-namespace": "true"})):
        labels = {"liqo.io/remote-cluster-id": "rome", **more}
        fleet.api.call("POST", "/api/v1/namespaces", {"metadata": {"name": name, "labels": labels}})
    _, *words = fleet.only_fault("pod-security").rpartition(" | ")[2].split()
    assert "tenant" not in words
    subprocess.run([programs("kubectl"), f"--kubeconfig={fleet.cluster.kubeconfig}", *words], check=True)
    assert fleet.data("doctor") == {"findings": []}


def test_doctor_names_mixed_versions(fleet):
    spec = fleet.api.call("GET", f"{OURS}/pods/agent")["spec"]
    spec["containers"][0]["image"] = "resourcereader:0.0.9"
    fleet.api.call("PATCH", f"{OURS}/pods/agent", {"spec": {"containers": spec["containers"]}})
    assert "resourcereader:0.0.9 in agent" in fleet.only_fault("mixed-versions")


def test_doctor_names_a_part_with_no_ready_pod(fleet):
    crashing = {"name": "webhook", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}
    status = {"conditions": [{"type": "Ready", "status": "False"}], "containerStatuses": [crashing]}
    fleet.api.call("PATCH", f"{OURS}/pods/webhook/status", {"status": status})
    assert "webhook is CrashLoopBackOff" in fleet.only_fault("not-ready")


def test_doctor_names_a_server_that_was_deleted(fleet):
    with fleet.without(f"{APPS}/deployments/resourcereader-server"):
        assert "has been deleted" in fleet.only_fault("not-ready")


def test_doctor_names_a_server_that_hangs(fleet):
    fleet.server.child.send_signal(signal.SIGSTOP)
    try:
        assert "is ready, but does not answer" in fleet.only_fault("not-answering")
    finally:
        fleet.server.child.send_signal(signal.SIGCONT)
