"""The chart's `lending` values, from Helm to the real agent and to `settings`."""

import asyncio
import json

import pytest

from lab.cluster import NODES
from lab.helm import OURS, Helm
from lab.lending import lending_node
from lab.objects import node
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.model.errors import InputError
from resourcereader.model.reports import OPT_IN_LABEL, VOLCANOS_OPT_IN_LABEL
from resourcereader_agent.config.lending import LENDING_KEY, terms_for
from resourcereader_agent.model.pressure import Watermarks
from tests.support.agent import bench_in
from tests.support.helpers import on_paused_clock, run_cli

LENDING = {
    "percentOfIdle": 60,
    "watermarks": {"cpu": {"high": 20}},
    "protection": {"cpuPriority": True, "network": {"linkMegabits": 1000}},
    "exceptions": [
        {"nodeSelector": {"matchLabels": {"pool": "other"}}, "enabled": False},
        {"nodeSelector": {"matchLabels": {"pool": "db"}}, "resources": ["cpu"], "percentOfIdle": 10},
        {"nodeSelector": {}, "protection": {"disks": [{"device": "/dev/sda", "readBytesPerSecond": "1Mi"}]}},
    ],
}


def store(bench, lending):
    stored = ConfigMap("", "", {LENDING_KEY: json.dumps(lending)})
    bench.view.sources.apply_lending_maps([(None, stored)])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("watermarks: {cpu: {hgh: 1}}", r"lending.watermarks.cpu.hgh: .*did you mean 'high'"),
        ("exceptions: [{enabled: false}]", r"lending.exceptions\[0\].*nodeSelector"),
        ("protection: {disks: [{device: sda, readBytesPerSecond: 100m}]}", "under one byte"),
        ("resources: [gpu]", r"lending.resources\[0\]"),
        ("protection: {network: {leastPercent: 50}}", "mostPercent: is under leastPercent"),
    ],
)
def test_a_mistake_is_named(text, complaint):
    with pytest.raises(InputError, match=complaint):
        terms_for(text, {})


@on_paused_clock
async def test_our_terms_beat_volcanos_only_on_a_node_that_opted_in_and_the_last_valid_ones_stay(tmp_path):
    volcano = {
        "globalConfig": {
            "evictingConfig": {"evictingCPUHighWatermark": 90, "evictingMemoryHighWatermark": 70}
        }
    }
    db = node("a", {"cpu": "10", "memory": "100Gi"}, labels={OPT_IN_LABEL: "true", "pool": "db"})
    async with bench_in(tmp_path, db, volcano, lending_config_map="ours") as bench:
        store(bench, LENDING)
        await asyncio.sleep(1)
        store(bench, {"percentOfIdle": 0})
        settings = bench.view.settings
        assert "percentOfIdle" in bench.view.sources.errors[LENDING_KEY]
        assert settings.watermarks == {"cpu": Watermarks(20, 20), "memory": Watermarks(30, 70)}
        assert (settings.lent_resources, settings.lent_percent) == ({"cpu"}, 10)
        assert (settings.qos.borrowers_give_way, settings.qos.traffic.egress.most) == (True, 400_000_000)
        db["metadata"]["labels"] = {OPT_IN_LABEL: "false", VOLCANOS_OPT_IN_LABEL: "true"}
        bench.set_node(db)
        assert (bench.view.settings.opted_in, bench.view.settings.qos.node_takes_part) == (False, False)


@on_paused_clock
async def test_an_agent_that_starts_without_valid_terms_stays_passive(tmp_path):
    async with bench_in(tmp_path, lending_node("10", "100Gi"), lending_config_map="ours") as bench:
        assert "ConfigMap ours: lending.yaml: is missing" in await bench.agent.why_not_ready()
        store(bench, {})
        assert bench.view.settings.lending


def test_settings_says_where_each_came_from(own_cluster, tmp_path):
    cluster = own_cluster
    cluster.api.create(node("a", labels={OPT_IN_LABEL: "true", "pool": "db"}))
    agent = {
        "networkAccess": True,
        "config": {"globalConfig": {"evictingConfig": {"evictingMemoryHighWatermark": 70}}},
    }
    helm = Helm(tmp_path, cluster.kubeconfig)
    helm.install({"lending": LENDING, "agent": agent, "crd": {"enabled": False}})

    def run(name="a"):
        return run_cli("settings", name, "-o", "json", "--kubeconfig", cluster.kubeconfig)

    def shown():
        return {each["name"]: (each["value"], each["from"]) for each in json.loads(run().stdout)["settings"]}

    assert (
        shown().items()
        >= {
            "percentOfIdle": (10, "values: lending.exceptions[1]"),
            "watermarks.cpu.high": (20, "values: lending"),
            "watermarks.memory.high": (70, "ConfigMap volcano-agent-configuration"),
            "watermarks.memory.low": (30, "default"),
            "protection.ownerStallPercent": (20, "the agent's flags"),
            "protection.disks": (
                ["/dev/sda readBytesPerSecond=1048576"],
                "values: lending.exceptions[2]",
            ),
        }.items()
    )
    changes = {"labels": {"pool": None}, "annotations": {"volcano.sh/evicting-cpu-high-watermark": "95"}}
    cluster.api.call("PATCH", f"{NODES}/a", {"metadata": changes})
    now = shown()
    assert (now["percentOfIdle"], now["watermarks.cpu.high"]) == (
        (60, "values: lending"),
        (95, "node annotations"),
    )
    assert "there is no node b" in run("b").stderr
    cluster.api.call(
        "PATCH", f"{OURS}/configmaps/resourcereader-lending", {"data": {LENDING_KEY: "enable: true"}}
    )
    assert "ConfigMap resourcereader-lending: lending.enable" in run().stderr
