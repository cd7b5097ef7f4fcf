"""What every controller has: informers, a lease, Events, health and metrics."""

import asyncio
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, Protocol

import click
from prometheus_client import Metric

from resourcereader.cli.options import OBJECT_NAME, F, daemon_options, together
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.client.api import ApiClient
from resourcereader.net.address import Address
from resourcereader.runtime.events import Recorder
from resourcereader.runtime.leadership import DEFAULT_LEASE_SECONDS, Leadership
from resourcereader.runtime.metrics import Collect, family, informer_metrics, new_registry
from resourcereader.runtime.status_server import serving_status

UNREADY_AFTER_SECONDS = 30


def controller_options(command: F) -> F:
    return together(
        click.option("--namespace", type=OBJECT_NAME, help="Of the Lease.  [default: the pod's]"),
        click.option(
            "--lease-seconds",
            type=click.IntRange(2, 3600),
            default=DEFAULT_LEASE_SECONDS,
            help="How long replicas wait for a leader that has died.",
        ),
        daemon_options,
    )(command)


class Replica:
    """One process's means to act on the cluster."""

    def __init__(self, api: ApiClient, *, name: str, namespace: str, lease_seconds: int) -> None:
        self.api = api
        self.namespace = namespace
        self.leadership = Leadership(api, namespace=namespace, name=name, seconds=lease_seconds)
        self.recorder = Recorder(api, component=name, host=socket.gethostname())

    async def write(self, method: str, path: str, body: object, *, needs: str) -> Any:
        self.leadership.require()
        return await self.api.call(method, path, body, needs=needs)


class Controller(Protocol):
    @property
    def informers(self) -> Sequence[Informer[Any]]: ...

    async def lead(self) -> None:
        """Does the work of one term, until cancelled."""

    def why_not_ready(self) -> str | None:
        """Beyond the state of the informers."""

    def metrics(self) -> Iterator[Metric]: ...


@asynccontextmanager
async def controlling(
    controller: Controller,
    replica: Replica,
    http_listen: Address | None,
    also_shown: Sequence[Informer[Any]] = (),
) -> AsyncIterator[None]:
    """A replica that stands by keeps its caches current, and counts as ready. Others run `also_shown`."""
    informers = (*controller.informers, replica.leadership.informer)

    async def why_not_ready() -> str | None:
        return _why_out_of_touch(informers) or controller.why_not_ready()

    def metrics() -> Iterator[Metric]:
        yield family("leader", "1 on the replica that holds the lease.", [], [(replica.leadership.leading,)])
        yield from controller.metrics()
        yield from informer_metrics([*informers, *also_shown])

    async def lead() -> None:
        async with running(replica.recorder.run()):
            await controller.lead()

    async with AsyncExitStack() as stack:
        if http_listen:
            registry = new_registry()
            registry.register(Collect(metrics))
            await stack.enter_async_context(
                serving_status(http_listen, why_not_ready=why_not_ready, registry=registry)
            )
        await stack.enter_async_context(running(*(informer.run() for informer in informers)))
        await stack.enter_async_context(
            replica.leadership.standing(lead, eligible=lambda: all(each.synced for each in informers))
        )
        yield


def _why_out_of_touch(informers: Sequence[Informer[Any]]) -> str | None:
    limit = asyncio.get_running_loop().time() - UNREADY_AFTER_SECONDS
    for informer in informers:
        if informer.outage and (not informer.synced or informer.outage.since < limit):
            return f"{informer.name}: {informer.outage.cause}"
    return next((f"{each.name} have not been read yet" for each in informers if not each.synced), None)
