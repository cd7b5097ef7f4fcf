"""A tour of lending: the real agent, server and client, on a pretend node, with no root or cluster."""

import asyncio
import json
import logging
import re
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from pathlib import Path

import click

from resourcereader.concurrency.tasks import running
from resourcereader.model.errors import UnavailableError
from resourcereader.model.offers import Offer
from resourcereader.model.reports import AGENT_LABEL, OPT_IN_LABEL
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY, CPU
from resourcereader.net.address import Address
from resourcereader_agent.cluster.actions import LoggedActions
from resourcereader_agent.daemon.agent import Agent, AgentOptions
from resourcereader_agent.host.layout import Host
from resourcereader_agent.host.pretend_host import PretendHost
from resourcereader_agent.model.objects import agent_node, agent_pod
from resourcereader_clients import AsyncClient
from resourcereader_clients.commands.views.output import readable

_GIB = 1 << 30
_PATIENCE_SECONDS = 30
_OWNER, _BORROWER = "kubepods/burstable/poddatabase", "kubepods/besteffort/podrender"
_NODE = {
    "kind": "Node",
    "metadata": {"name": "worker", "labels": {OPT_IN_LABEL: "true", AGENT_LABEL: "true"}},
    "status": {
        "allocatable": {"cpu": "16", "memory": "64Gi", "pods": "110"},
        "conditions": [{"type": "Ready", "status": "True"}],
    },
}


def _pod(name: str, requests: dict[str, str], labels: dict[str, str]) -> dict[str, object]:
    return {
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default", "uid": name, "labels": labels},
        "spec": {"nodeName": "worker", "containers": [{"name": name, "resources": {"requests": requests}}]},
    }


_PODS = (
    _pod("database", {"cpu": "16", "memory": "64Gi"}, {}),
    _pod("render", {BATCH_CPU: "2000", BATCH_MEMORY: "8Gi"}, {"offloading.liqo.io/origin": "rome"}),
)


@click.command("agent-demo")
def agent_demo() -> None:
    """Show idle capacity being lent and taken back on a pretend node."""
    logging.getLogger("resourcereader_agent").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_tour(Path(folder)))


async def _tour(folder: Path) -> None:
    host = PretendHost(folder, cores=16, memory_bytes=64 * _GIB)
    host.loads = {_OWNER: (2000, 16 * _GIB), _BORROWER: (2000, 8 * _GIB)}
    async with (
        _server(folder) as address,
        AsyncClient(str(address)) as client,
        aclosing(client.watch("rome")) as offers,
    ):
        # With no cluster to write to, node status, the taint and the eviction stay inside the agent.
        agent = Agent(
            AgentOptions(node_name="worker", host=Host(root=folder), servers=(address,)), LoggedActions(None)
        )
        agent.view.apply_nodes([(None, agent_node(json.dumps(_NODE).encode()))])
        agent.view.apply_pods([(None, agent_pod(json.dumps(pod).encode())) for pod in _PODS])
        agent.view.note_synced()

        async def show(story: str, reached: Callable[[int], bool]) -> None:
            click.echo(story)
            async with asyncio.timeout(_PATIENCE_SECONDS):
                async for offer in offers:
                    if reached(_batch_cpu(offer)):
                        click.echo(f"  rome is offered {_describe(offer)}\n")
                        return

        async with running(host.run()), agent.running():
            await show(
                "On a pretend node, a database reserves all 16 cores and uses 2. The rest are idle.",
                bool,
            )
            host.loads[_OWNER] = (8000, 16 * _GIB)
            await show(
                "The database gets busy and uses 8 cores. The loan is cut at once.", lambda lent: lent < 4100
            )
            host.loads[_OWNER] = (8000, 34 * _GIB)
            await show(
                "It also takes 34 GiB, which puts memory over the watermark of 60%.", lambda lent: lent == 0
            )
            await asyncio.sleep(1)
            evicted = [pod.key for pod in agent.view.pods.values() if agent.evictor.is_leaving(pod)]
            click.echo(f"On a real cluster the agent would now evict: {', '.join(evicted)}")


def _batch_cpu(offer: Offer) -> int:
    return int(quantity.value) if (quantity := offer.pools[0].resources.get(BATCH_CPU)) else 0


def _describe(offer: Offer) -> str:
    resources = offer.pools[0].resources
    ordinary, cpu, memory = (readable(name, resources[name]) for name in (CPU, BATCH_CPU, BATCH_MEMORY))
    return f"{ordinary} that are free, and {cpu} and {memory} that are idle"


@asynccontextmanager
async def _server(folder: Path) -> AsyncIterator[Address]:
    (folder / "cluster.json").write_text(json.dumps({"kind": "List", "items": [_NODE, *_PODS]}))
    flags = ("--snapshot", str(folder / "cluster.json"), "--insecure-publish", "--listen", "127.0.0.1:0")
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "resourcereader", "serve", *flags, stderr=asyncio.subprocess.PIPE
    )
    try:
        line = (await process.stderr.readline()).decode() if process.stderr else ""
        if not (found := re.search(r"serving gRPC on (\S+)", line)):
            raise UnavailableError(f"the server did not start: {line}")
        yield Address.parse(found[1])
    finally:
        if process.returncode is None:
            process.terminate()
        await process.wait()
