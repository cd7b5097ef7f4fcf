"""A tour: the real server and client on loopback, over an example cluster that changes."""

import asyncio
import tempfile
from collections.abc import Callable
from importlib.resources import files
from pathlib import Path
from typing import Any

import click
import yaml

from resourcereader.model.errors import UnavailableError
from resourcereader.net.address import Address
from resourcereader.policy.file import read_policy
from resourcereader.runtime.manager import Manager
from resourcereader_clients.commands.views.offer import offer_table
from resourcereader_clients.commands.views.output import print_rich
from resourcereader_clients.readers.assembly import ChainSettings
from resourcereader_clients.rpc.async_client import AsyncClient
from resourcereader_server.commands import demo_lending
from resourcereader_server.rpc.listeners import Listener
from resourcereader_server.rpc.server import ServerSettings, start_server

Objects = dict[str, Any]

_PEER = "rome"
_PATIENCE_SECONDS = 20


def _start_pod(name: str, cpu: str, memory: str, labels: dict[str, str]) -> Callable[[Objects], None]:
    pod = demo_lending.example_pod(name, {"cpu": cpu, "memory": memory}, labels, nodeName="worker-1")
    return lambda objects: objects.update({name: pod})


_STEPS: tuple[tuple[str, Callable[[Objects], object]], ...] = (
    ("A local job asks for 4 cores and 16 GiB, and the offer falls.", _start_pod("job", "4", "16Gi", {})),
    (
        f"{_PEER} offloads a pod of 2 cores. Its own pods do not shrink its offer.",
        _start_pod("offloaded", "2", "4Gi", {"offloading.liqo.io/origin": _PEER}),
    ),
    (
        "worker-2 is cordoned, so what is free there cannot be used.",
        lambda objects: objects["worker-2"].update(spec={"unschedulable": True}),
    ),
    ("The job finishes.", lambda objects: objects["job"].update(status={"phase": "Succeeded"})),
    ("Owners request every core and every byte. The cluster is full.", demo_lending.fill_with_owners),
)


@click.command()
def demo() -> None:
    """Show an offer follow an example cluster. Needs no Kubernetes."""
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(_tour(Path(folder) / "cluster.yaml"))


async def _tour(snapshot: Path) -> None:
    example = yaml.safe_load(
        files("resourcereader_server.commands").joinpath("example_cluster.yaml").read_text()
    )
    objects = {item["metadata"]["name"]: item for item in example["items"]}
    _save(objects, snapshot)
    async with Manager() as manager:
        address, client = await _serve(ChainSettings(snapshot=str(snapshot)), manager)
        offer = await client.read(_PEER)
        # Lets the announcement of the first reading pass, so that each one below belongs to its step.
        await asyncio.sleep(0.3)
        notifications = client.subscribe()
        await anext(notifications)
        print_rich(f"Serving an example cluster on {address}. The peer {_PEER} subscribes, and is offered:")
        print_rich(offer_table(offer))
        for story, change in _STEPS:
            change(objects)
            _save(objects, snapshot)
            try:
                await asyncio.wait_for(anext(notifications), _PATIENCE_SECONDS)
            except TimeoutError:
                raise UnavailableError(f"no notification came within {_PATIENCE_SECONDS} s") from None
            previous, offer = offer, await client.read(_PEER)
            print_rich("", story, offer_table(offer, previous))
        await notifications.aclose()
        await _lend_when_full(objects, snapshot, manager)
    print_rich("", "Now try your own cluster: resourcereader read --kubeconfig ~/.kube/config")


async def _lend_when_full(objects: Objects, snapshot: Path, manager: Manager) -> None:
    demo_lending.lend(objects)
    _save(objects, snapshot)
    policy = snapshot.with_name("policy.yaml")
    policy.write_text(yaml.safe_dump(demo_lending.POLICY))
    _, client = await _serve(ChainSettings(snapshot=str(snapshot), policy=str(policy)), manager)
    story = "But owners leave much of it idle, and agents lend that. A pool with `capacity: idle` offers it:"
    print_rich("", story, offer_table(await client.read(_PEER)))
    print_rich("", *demo_lending.admission_of_a_plain_pod(read_policy(str(policy)), _PEER))


async def _serve(chain: ChainSettings, manager: Manager) -> tuple[Address, AsyncClient]:
    listener = Listener(address=Address("127.0.0.1", 0))
    (address,) = await start_server(ServerSettings(chain=chain, listeners=(listener,)), manager)
    return address, await manager.enter_async_context(AsyncClient(str(address)))


def _save(objects: Objects, snapshot: Path) -> None:
    snapshot.write_text(yaml.safe_dump({"kind": "List", "items": list(objects.values())}))
