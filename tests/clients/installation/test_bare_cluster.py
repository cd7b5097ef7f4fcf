"""Where nothing is installed."""

import json

from lab.objects import node, pod
from resourcereader.model.reports import OPT_IN_LABEL
from tests.support.helpers import on_terminal, one_message, run_cli, write_policy, write_snapshot


def test_status_and_doctor_work_under_a_role_with_only_nodes_and_pods(own_cluster, tmp_path):
    cluster = own_cluster
    cluster.api.create(node(), pod("job", {"cpu": "2"}, origin="rome"))
    _, token = cluster.service_account({"nodes": ["list"], "pods": ["list"]})
    limited = cluster.write_kubeconfig(tmp_path / "kubeconfig", user={"token": token})
    for kubeconfig in (cluster.kubeconfig, limited):
        result = run_cli("status", "--kubeconfig", kubeconfig, "-o", "json")
        (peer,) = json.loads(result.stdout)["peers"]
        assert (result.stderr, peer["id"], peer["held"]["cpu"]) == ("", "rome", "2")
        assert run_cli("doctor", "--kubeconfig", kubeconfig).returncode == 0
    assert "is not installed" in run_cli("doctor", "--kubeconfig", cluster.kubeconfig).stdout
    assert "no server is installed" in one_message(run_cli("history", "--kubeconfig", cluster.kubeconfig))


def test_a_node_that_opted_in_and_was_never_marked_is_a_fault(cluster):
    cluster.api.create(node("lonely", labels={OPT_IN_LABEL: "true"}))
    result = run_cli("doctor", "--kubeconfig", cluster.kubeconfig)
    assert (result.returncode, "lending node lonely" in result.stdout) == (1, True)


def test_pods_outside_all_pools_are_held_too_and_names_stay_text(tmp_path):
    items = (node(), node("b", labels={"in": "yes"}), pod("job", {"cpu": "2"}, origin="[red]\x1b[2J"))
    policy = write_policy(tmp_path / "policy.json", pools=[{"nodeSelector": {"matchLabels": {"in": "yes"}}}])
    words = ("status", "--snapshot", write_snapshot(tmp_path / "cluster.json", *items), "--policy", policy)
    assert json.loads(run_cli(*words, "-o", "json").stdout)["peers"][0]["held"]["cpu"] == "2"
    assert "[red]\\x1b[2J  (no pool)" in on_terminal(*words)
