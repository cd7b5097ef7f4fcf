import asyncio
import json
from contextlib import asynccontextmanager

from lab.cluster import NODES, PODS
from lab.lending import lending_node
from resourcereader.concurrency.tasks import running
from resourcereader.kube.objects.config_maps import ConfigMap
from resourcereader.model.changes import changes_between
from resourcereader.model.resources import BATCH_CPU
from resourcereader_agent.cluster.actions import EvictionRefusedError
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.daemon.agent import Agent, AgentOptions
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.pretend_host import PretendHost
from resourcereader_agent.model.objects import CONFIG_KEY, CONFIG_MAP, agent_node, agent_pod
from resourcereader_agent.plugins.extensions import QosPlugins

GIB = 1 << 30
CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
EVENTS = "/api/v1/namespaces/default/events"


def as_node(item):
    return agent_node(json.dumps(item).encode())


def as_pod(item, qos_class="BestEffort", **metadata):
    metadata = item["metadata"] | {"uid": item["metadata"]["name"]} | metadata
    return agent_pod(
        json.dumps(
            item | {"metadata": metadata, "status": item.get("status", {}) | {"qosClass": qos_class}}
        ).encode()
    )


def batch_cpu(offer):
    quantity = offer.pools[0].resources.get(BATCH_CPU)
    return quantity and int(quantity.value)


def stored_node(cluster):
    return cluster.api.call("GET", f"{NODES}/a")


def terminating(cluster):
    pods = [each["metadata"] for each in cluster.api.call("GET", PODS)["items"]]
    return {each["name"]: each["deletionGracePeriodSeconds"] for each in pods if "deletionTimestamp" in each}


def events(cluster):
    return {
        (each["involvedObject"]["name"], each["reason"]) for each in cluster.api.call("GET", EVENTS)["items"]
    }


def put_config(cluster, config):
    text = config if isinstance(config, str) else json.dumps(config)
    body = {"metadata": {"name": CONFIG_MAP}, "data": {CONFIG_KEY: text}}
    if not cluster.api.send("POST", CONFIG_MAPS, body).ok:
        cluster.api.call("PUT", f"{CONFIG_MAPS}/{CONFIG_MAP}", body)


class Bench:
    """The whole agent on a pretend node of 10 cores and 100 GiB, for a paused clock. Notes what it does."""

    def __init__(self, folder, state_dir=None, qos_plugins=None, dry_run=False, **flags):
        self.host = PretendHost(folder, cores=10, memory_bytes=100 * GIB)
        self.host.loads[""] = (0, 0)
        self.done, self.refusing, self.failing = [], set(), set()
        host, plugins = Host(root=folder, state_dir=state_dir), qos_plugins or QosPlugins()
        self.agent = Agent(
            AgentOptions(
                node_name="a", host=host, dry_run=dry_run, flags=Flags(**flags), qos_plugins=plugins
            ),
            self,
        )
        self.agent.publisher.publish = lambda report: self._note("publish", report)
        self.view = self.agent.view
        self.frozen = False

    def set_node(self, item):
        self.view.apply_nodes([(self.view.node, as_node(item))])

    def configure(self, config):
        self.view.sources.apply_config_maps(
            [
                (
                    None,
                    ConfigMap(
                        "", "", {CONFIG_KEY: config if isinstance(config, str) else json.dumps(config)}
                    ),
                )
            ]
        )

    def set_pod(self, pod, millicores=0, gib=0):
        self.view.apply_pods(changes_between(self.view.pods.get(pod.uid), pod))
        folder = {"Guaranteed": "", "Burstable": "burstable/", "BestEffort": "besteffort/"}[pod.qos_class]
        self.host.loads[f"kubepods/{folder}pod{pod.uid}"] = (millicores, int(gib * GIB))

    def owners_use(self, millicores, gib):
        self.host.loads[""] = (millicores, int(gib * GIB))

    def all(self, what):
        return [detail for _, kind, detail in self.done if kind == what]

    @property
    def lent(self):
        report = self.all("publish")[-1]
        return report.millicores, round(report.memory_bytes / GIB, 1)

    def _note(self, what, detail):
        if what in self.failing:
            raise OSError("scripted")
        self.done.append((asyncio.get_running_loop().time(), what, detail))

    async def set_batch(self, amounts):
        await asyncio.sleep(0.1)
        self._note("status", amounts)

    async def set_taint(self, present):
        self._note("taint", present)

    async def evict(self, pod, grace_seconds, reason):
        await asyncio.sleep(0.01)
        if pod.name in self.refusing:
            raise EvictionRefusedError("budget")
        self._note("evict", (pod.name, grace_seconds))

    async def delete(self, pod, grace_seconds, reason):
        self._note("delete", (pod.name, grace_seconds))

    def record(self, subject, severity, reason, message):
        self._note("event", (subject.key, reason))

    async def advance_host(self):
        await asyncio.sleep(0.125)
        while True:
            if not self.frozen:
                self.host.advance(0.25)
            await asyncio.sleep(0.25)


@asynccontextmanager
async def bench_in(folder, node=None, config=None, **settings):
    bench = Bench(folder, **settings)
    bench.set_node(node or lending_node("10", "100Gi"))
    if config is not None:
        bench.configure(config)
    async with running(bench.advance_host()), bench.agent.running():
        bench.view.note_synced()
        yield bench
