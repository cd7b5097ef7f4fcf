import json

import pytest
import yaml

from lab.crds import NODE_SLOS
from lab.objects import node
from tests.support.helpers import one_message, run_cli, write_snapshot
from tests.support.slo import config_map, put_config
from tests.support.slo_cases import BATCH, THRESHOLD, T, layers

NODES = (
    node("web"),
    node("b1", labels={"pool": "batch"}),
    node("v", labels={"liqo.io/type": "virtual-node"}),
)


def saved(path, *documents, encoding="utf-8"):
    path.write_text(yaml.safe_dump_all(documents), encoding=encoding, newline="\r\n")
    return path


def rendered(*flags):
    result = run_cli("slo-render", *flags, "-o", "json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_offline_each_value_comes_with_its_layer(tmp_path):
    other = config_map({}) | {"metadata": {"name": "other"}}
    file = saved(tmp_path / "c.yaml", other, config_map({THRESHOLD: BATCH}), encoding="utf-16")
    shown = rendered(
        file, "--label", "pool=batch", "--annotation", "node.koordinator.sh/network-bandwidth=5G"
    )
    assert shown["spec"][T]["cpuSuppressThresholdPercent"] == 75
    assert shown["sources"].items() >= {
        (f"{T}.enable", "clusterStrategy"),
        (f"{T}.cpuSuppressThresholdPercent", "nodeStrategies[0] (batch)"),
        (f"{T}.memoryEvictThresholdPercent", "default"),
        ("systemStrategy.totalNetworkBandwidth", "annotation"),
    }


def test_against_a_cluster_and_against_a_snapshot_the_same_nodes_are_affected(api, cluster, tmp_path):
    api.create(*NODES)
    put_config(api, {THRESHOLD: BATCH})
    live = ("--kubeconfig", cluster.kubeconfig)
    assert rendered(*live, "--node", "b1")["spec"][T]["cpuSuppressPolicy"] == "cfsQuota"
    assert "there is no node 'x'" in one_message(run_cli("slo-render", *live, "--node", "x"))

    old = saved(tmp_path / "old.yaml", config_map({THRESHOLD: BATCH}))
    new = saved(tmp_path / "new.yaml", config_map({THRESHOLD: BATCH.replace("75", "70")}))
    change = {"field": f"{T}.cpuSuppressThresholdPercent", "before": 75, "after": 70}
    offline = (old, "--snapshot", write_snapshot(tmp_path / "nodes.json", *NODES))
    for source in (live, offline):
        assert rendered(*source, "--changed", new) == {"nodes": 2, "affected": {"b1": [change]}}
    assert run_cli("slo-render", *offline, "--changed", new).stdout.endswith("Nodes affected: 1 of 2\n")

    put_config(api, {THRESHOLD: "{"})
    stored = {"apiVersion": "slo.koordinator.sh/v1alpha1", "kind": "NodeSLO", "metadata": {"name": "b1"}}
    api.call("POST", NODE_SLOS, stored | {"spec": {T: {"cpuSuppressThresholdPercent": 75}}})
    assert change in rendered(*live, "--changed", new)["affected"]["b1"]


@pytest.mark.parametrize(
    ("document", "complaint"),
    [
        (
            config_map({THRESHOLD: layers({"enable": 1})}),
            f"c.yaml: {THRESHOLD}: clusterStrategy.enable: expected",
        ),
        (config_map({THRESHOLD: {"clusterStrategy": {}}}), f"c.yaml: data.{THRESHOLD}: must be text"),
        (config_map({}) | {"binaryData": {THRESHOLD: "{}"}}, f"binaryData.{THRESHOLD}: is not base64"),
        (node(), "c.yaml: does not hold a ConfigMap"),
    ],
)
def test_a_bad_file_gets_one_message(tmp_path, document, complaint):
    assert complaint in one_message(run_cli("slo-render", saved(tmp_path / "c.yaml", document)))
