"""An agent in the test's own process, on real cgroups and with no API server."""

import json
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from lab.lending import OPT_IN
from lab.objects import node
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.model.changes import changes_between
from resourcereader_agent import QosOptions
from resourcereader_agent.cluster.actions import LoggedActions
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.daemon.agent import Agent, AgentOptions
from resourcereader_agent.host.layout import Host
from resourcereader_agent.model.cpu_lists import parse_cpus
from tests.support.agent import as_node
from tests.support.helpers import eventually
from tests.support.qos import seen

MIB = 1 << 20
V2_NAMES = {
    "cpu.cfs_quota_us": "cpu.max",
    "cpu.cfs_burst_us": "cpu.max.burst",
    "cpu.shares": "cpu.weight",
    "memory.limit_in_bytes": "memory.max",
}
QUOTA, BURST, SHARES, LIMIT = V2_NAMES


class KernelNode:
    def __init__(self, tree, state, **flags):
        self.tree = tree
        quick = QosOptions(
            reconcile_interval_seconds=0.25, cpu_suppress_interval_seconds=0.25, cpu_evict_cool_time_seconds=0
        )
        host = Host(root=tree.host_root, state_dir=state)
        self.agent = Agent(
            AgentOptions(node_name="a", host=host, flags=Flags(qos=quick, **flags)), LoggedActions(None)
        )
        self.view = self.agent.view
        self.set_slo = self.view.sources.set_slo
        self.set_node()

    def set_node(self, labels=None, annotations=None):
        item = node("a", {"cpu": "100", "memory": "4Ti"}, labels=labels)
        item["metadata"]["annotations"] = annotations or {}
        self.view.apply_nodes([(self.view.node, as_node(item))])

    def configure_volcano(self, *sections, **more):
        text = json.dumps({"globalConfig": {name: {"enable": True} for name in sections} | more})
        self.view.sources.apply_config_maps([(None, ConfigMap("", "", {"colocation-config": text}))])
        self.set_node(OPT_IN)

    def show(self, *items):
        for item in items:
            self.view.apply_pods(changes_between(self.view.pods.get(item["metadata"]["uid"]), seen(item)))

    def read(self, file, *folders):
        """In v1's terms, except for weights."""
        name = V2_NAMES.get(file, file) if self.tree.is_v2 else file
        texts = [self.tree.path(folder, name).read_text().strip().partition(" ")[0] for folder in folders]
        return [None if text in ("max", "-1", str(2**63 - 4096)) else int(text) for text in texts]

    def cpus(self, *folders):
        name = "cpuset.cpus.effective" if self.tree.is_v2 else "cpuset.cpus"
        return [parse_cpus(self.tree.path(folder, name).read_text()) for folder in folders]

    async def reaches(self, read, wanted):
        try:
            await eventually(lambda: read() == wanted, seconds=40)
        except TimeoutError:
            assert read() == wanted

    async def shows(self, file, folders, wanted):
        await self.reaches(partial(self.read, file, *folders), wanted)


@asynccontextmanager
async def agent_on(tree, tmp_path, *pods, restores=True, **flags):
    """No write may fail. At the end everything is switched off, and each file must be as it was."""
    for item in pods:
        tree.run(item)
    made, before = KernelNode(tree, tmp_path / "state", **flags), tree.settings()
    made.show(*pods)
    async with made.agent.running():
        made.view.note_synced()
        yield made
        if restores:
            made.set_slo({})
            made.set_node()
            await made.reaches(lambda: dict(made.agent.qos.context.executor.journal.entries), {})
            assert differences(before, tree.settings()) == {}
    assert not made.agent.qos.context.executor.failures
    assert not +made.agent.qos.failures


def differences(before, after):
    """An older kernel cannot empty the v2 cpuset of a cgroup with tasks, so that gets every CPU instead."""
    every_cpu = Path("/sys/devices/system/cpu/possible").read_text()
    return {
        path: (text, after[path])
        for path, text in before.items()
        if after[path] != text and (text, after[path]) != ("\n", every_cpu)
    }
