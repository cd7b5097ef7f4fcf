"""The chart's files, with no cluster."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

from lab.helm import CHART, Helm
from resourcereader.cli.main import resourcereader
from resourcereader_agent.config.lending import LENDING_KEY, terms_for

MUTUAL_TLS = {"secretName": "tls", "requireClientCertificates": True}
EVERYTHING = {
    "server": {
        "tls": MUTUAL_TLS | {"keepPlaintext": False, "operators": ["slices"]},
        "karmada": {"peer": "k", "clients": ["c"]},
    },
    "agent": {
        "tlsSecretName": "agent",
        "resctrl": True,
        "systemConfigPaths": ["/proc/sys/vm", "/proc/sys/kernel"],
        "config": {"globalConfig": {}},
    },
    "sliceController": {"enabled": True, "tlsSecretName": "slices"},
    "webhook": {"enabled": True},
    "networkPolicy": {"enabled": True},
    "monitoring": {
        "serviceMonitor": True,
        "prometheusRule": True,
        "dashboard": True,
        "labels": {"release": "x"},
    },
}


@pytest.fixture
def helm(programs, tmp_path):
    return Helm(tmp_path)


def pod_specs(objects):
    workloads = (each for each in objects if each["kind"] in ("Deployment", "DaemonSet"))
    return {
        each["metadata"]["name"].removeprefix("resourcereader-"): each["spec"]["template"]["spec"]
        for each in workloads
    }


def test_every_part_can_be_switched_off(helm):
    off = {part: {"enabled": False} for part in ("server", "agent", "sloController", "crd")}
    assert helm.rendered(off) == []
    assert set(pod_specs(helm.rendered(off | {"agent": {}}))) == {"agent"}


@pytest.mark.parametrize(
    ("values", "complaint"),
    [
        ({"agent": {"enable": False}}, "enable"),
        ({"server": {"replicas": 0}}, "replicas"),
        ({"policy": {"shares": 80}}, "shares"),
        ({"policy": {"pools": [{"nodeSelector": {"matchLabel": {}}}]}}, "matchLabel"),
        ({"policy": {"peers": [{"id": "a", "resources": {"cpu": {"shares": 1}}}]}}, "shares"),
        ({"lending": {"exceptions": [{"nodeSelector": {}, "watermarks": {"cpu": {"hi": 1}}}]}}, "'hi'"),
        ({"lending": {"percentOfIdle": 101}}, "percentOfIdle"),
        ({"lending": {"watermarks": {"cpu": {"low": 50, "high": 40}}}}, "over high"),
        ({"lending": {"protection": {"network": {"linkMegabits": 1000}}}}, "agent.networkAccess"),
        ({"agent": {"config": {"globalConfig": {"evictingConfig": {"high": 1}}}}}, "'high'"),
        ({"sloController": {"config": {"cpu-burst-config": {"clusterStrategy": {"polcy": 1}}}}}, "polcy"),
        ({"server": {"resources": {"request": {}}}}, "'request'"),
        ({"server": {"tolerations": [{"operater": "Exists"}]}}, "operater"),
        ({"networkPolicy": {"peers": [{"podSelector": {"matchLabel": {}}}]}}, "matchLabel"),
        ({"networkPolicy": {"scrapers": [{"namespaceSelecter": {}}]}}, "namespaceSelecter"),
        ({"sliceController": {"className": "default"}}, "className"),
        ({"server": EVERYTHING["server"]}, "set tlsSecretName"),
        ({"server": {"tls": {"requireClientCertificates": True}}}, "would serve plaintext alone"),
        ({"server": {"tls": {"keepPlaintext": False}}}, "would serve plaintext alone"),
        ({"server": {"tls": MUTUAL_TLS}, "agent": {"enabled": False}}, "set server.tls.keepPlaintext"),
        (EVERYTHING | {"server": {"tls": MUTUAL_TLS | {"keepPlaintext": True}}}, "server.tls.operators"),
    ],
)
def test_a_wrong_value_is_refused(helm, values, complaint):
    with pytest.raises(RuntimeError, match=complaint):
        helm.rendered(values)


@pytest.mark.parametrize(
    ("capacity", "enabled", "is_on"),
    [("firm", None, False), ("idle", None, True), ("firm", True, True), ("idle", False, False)],
)
def test_the_webhook_is_on_with_an_idle_pool_unless_a_value_says(helm, capacity, enabled, is_on):
    objects = helm.rendered({"policy": {"pools": [{"capacity": capacity}]}, "webhook": {"enabled": enabled}})
    assert ("webhook" in pod_specs(objects)) == ("MutatingWebhookConfiguration" in str(objects)) == is_on


def test_the_chart_takes_each_recipe_of_the_docs_and_enforce_brings_the_webhook(helm):
    page = (CHART.parent / "docs/policy.md").read_text().partition("## Recipes")[2].partition("\n## ")[0]
    recipes = [yaml.safe_load(each) for each in re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)]
    assert ["webhook" in pod_specs(helm.rendered({"policy": each})) for each in recipes] == [
        False,
        True,
        False,
        False,
    ]


def test_values_that_an_upgrade_leaves_out_come_to_the_same(helm):
    def shown(values):
        idle = {"policy": {"pools": [{"capacity": "idle"}]}}
        return [each for each in helm.rendered(idle | values) if not {"data", "webhooks"} & each.keys()]

    left_out = {
        "webhook": None,
        "sliceController": {"enabled": True, "guardStatus": None, "liqoNamespace": None},
    }
    assert shown(left_out) == shown({"sliceController": {"enabled": True}})


def test_with_cert_manager_the_chart_makes_no_key(helm):
    objects = helm.rendered({"webhook": {"enabled": True, "certManager": {"enabled": True}}})
    kinds = {each["kind"]: each for each in objects}
    certificate, registration = kinds["Certificate"], kinds["MutatingWebhookConfiguration"]
    assert "Secret" not in kinds
    assert certificate["spec"]["issuerRef"]["name"] == kinds["Issuer"]["metadata"]["name"]
    assert {"secretName": certificate["spec"]["secretName"]} in [
        each.get("secret") for each in pod_specs(objects)["webhook"]["volumes"]
    ]
    assert list(registration["metadata"]["annotations"].values()) == [
        f"resourcereader/{certificate['metadata']['name']}"
    ]


def test_a_tag_may_be_a_bare_number(helm):
    (container,) = pod_specs(helm.rendered({"image": {"tag": 20261225}}))["agent"]["containers"]
    assert container["image"] == "resourcereader:20261225"


def test_removing_the_slo_config_restarts_the_controller_and_changing_it_does_not(helm):
    def template(config):
        objects = helm.rendered({"server": {"enabled": False}, "sloController": {"config": config}})
        return next(each["spec"]["template"] for each in objects if each["kind"] == "Deployment")

    assert template({"system-config": "{}"}) == template({"cpu-burst-config": "{}"}) != template({})


def test_no_role_has_a_wildcard_or_reaches_secrets(helm):
    rules = [rule for each in helm.rendered(EVERYTHING, hooks=True) for rule in each.get("rules", ())]
    assert len(rules) > 15
    assert not [rule for rule in rules if "*" in json.dumps(rule) or "secrets" in rule["resources"]]


def test_only_the_agent_is_root_or_reaches_the_host_and_it_writes_only_cgroups_and_its_state(helm):
    for name, spec in pod_specs(
        helm.rendered({part: {"enabled": True} for part in ("sliceController", "webhook")})
    ).items():
        (container,) = spec["containers"]
        locked = {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        }
        assert container["securityContext"] == locked
        assert not any(map(spec.get, ("hostPID", "hostNetwork")))
        on_host = any("hostPath" in volume for volume in spec.get("volumes", ()))
        assert on_host == (spec["securityContext"]["runAsUser"] == 0) == (name == "agent")
        writable = [
            mount["mountPath"] for mount in container.get("volumeMounts", ()) if not mount.get("readOnly")
        ]
        assert writable == (["/state", "/host/sys/fs/cgroup"] if name == "agent" else [])


def test_the_folders_to_cover_are_made_by_a_container_that_cannot_read_them(helm):
    spec = pod_specs(helm.rendered({"agent": {"kubeletDir": "/k", "kubeletHidden": ["pki"]}}))["agent"]
    ((first,), (agent,)) = spec["initContainers"], spec["containers"]
    (made,) = (each for each in spec["volumes"] if each.get("hostPath", {}).get("path") == "/k/pki")
    assert made["hostPath"]["type"] == "DirectoryOrCreate"
    assert [(each["name"], each["readOnly"]) for each in first["volumeMounts"]] == [(made["name"], True)]
    assert first["securityContext"] == agent["securityContext"] | {"runAsUser": 65532, "runAsGroup": 65532}
    assert made["name"] not in {each["name"] for each in agent["volumeMounts"]}
    assert "initContainers" not in pod_specs(helm.rendered({"agent": {"kubeletDir": ""}}))["agent"]


def test_with_everything_on_each_flag_exists_and_each_file_is_in_a_volume(helm):
    for spec in pod_specs(helm.rendered(EVERYTHING)).values():
        (container,) = spec["containers"]
        command, *arguments = container["args"]
        known = {name for param in resourcereader.get_command(None, command).params for name in param.opts}
        mounts = {mount["name"]: mount["mountPath"] for mount in container.get("volumeMounts", ())}
        assert set(mounts) <= {volume["name"] for volume in spec.get("volumes", ())}
        for flag, _, value in (argument.partition("=") for argument in arguments):
            assert flag in known
            assert not value.startswith(("/etc", "/var/run")) or str(Path(value).parent) in mounts.values()


def test_the_alerts_fire_when_they_should_and_each_has_a_runbook_entry(programs):
    tests = Path(__file__).with_name("alerts_test.yaml")
    result = subprocess.run([programs("promtool"), "test", "rules", tests], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    runbook = (CHART.parent / "docs/operations.md").read_text()
    for rule in yaml.safe_load((CHART / "files/alerts.yaml").read_text())["groups"][0]["rules"]:
        assert f"### {rule['alert']}\n" in runbook
        assert rule["alert"] in tests.read_text()


def test_the_dashboards_queries_parse(programs, tmp_path):
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    rules = [
        {"record": f"panel_{panel['id']}_{each['refId']}", "expr": each["expr"]}
        for panel in panels
        for each in panel["targets"]
    ]
    (tmp_path / "rules.yaml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    result = subprocess.run(
        [programs("promtool"), "check", "rules", tmp_path / "rules.yaml"], capture_output=True, text=True
    )
    assert f"{len(rules)} rules found" in result.stdout, result.stderr


def test_the_values_in_the_settings_page_reach_the_agent_as_written(helm):
    (example,) = re.findall(r"```yaml\n(.*?)```", (CHART.parent / "docs/settings.md").read_text(), re.DOTALL)
    objects = helm.rendered(yaml.safe_load(example))
    (text,) = (each["data"][LENDING_KEY] for each in objects if LENDING_KEY in each.get("data", ()))
    assert terms_for(text, {"pool": "batch"}).watermarks.memory.high == 75
    assert terms_for(text, {"kubernetes.io/hostname": "db-1"}).protection.disks[0].writes_per_second == 500


def test_network_access_adds_the_hosts_network_one_capability_and_a_port_of_its_own(helm):
    spec = pod_specs(helm.rendered({"agent": {"networkAccess": True}}))["agent"]
    container = spec["containers"][0]
    assert (spec["hostNetwork"], spec["dnsPolicy"]) == (True, "ClusterFirstWithHostNet")
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["NET_ADMIN"]}
    assert container["ports"] == [{"name": "http", "containerPort": 9478}]
    assert {"--http-listen=:9478", "--owner-stall-limit=20"} <= set(container["args"])
