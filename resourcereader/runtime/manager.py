"""The one manager, which every long-running command is started by."""

import asyncio
import logging
import resource
import signal
import socket
import sys
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any, Protocol

from prometheus_client import Metric

from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.net.address import Address
from resourcereader.runtime.events import Recorder
from resourcereader.runtime.heap import keep_trimmed
from resourcereader.runtime.leadership import Leadership
from resourcereader.runtime.logs import configure_logs
from resourcereader.runtime.metrics import family, informer_metrics, new_registry
from resourcereader.runtime.status_server import serving_status

log = logging.getLogger(__name__)

UNREADY_AFTER_SECONDS = 30
# While a thread computes, the loop waits this long after each system call. Python's default is five times it.
_SWITCH_SECONDS = 0.001


@dataclass(frozen=True, kw_only=True)
class ProcessOptions:
    http_listen: Address | None = None
    log_format: str = "text"
    log_level: str = "info"


@dataclass(frozen=True, kw_only=True)
class LeaseOptions:
    namespace: str | None
    lease_seconds: int


@dataclass(frozen=True)
class Replica:
    """One controller process's means to act on the cluster."""

    api: ApiClient
    namespace: str
    leadership: Leadership
    recorder: Recorder

    async def write(self, method: str, path: str, body: object, *, needs: str) -> Any:
        self.leadership.require()
        return await self.api.call(method, path, body, needs=needs)


class Controller(Protocol):
    """Work that only the replica with the lease may do. The manager runs its informers in every replica."""

    @property
    def informers(self) -> Sequence[Informer[Any]]: ...

    async def lead(self) -> None:
        """Does the work of one term, until cancelled."""

    def why_not_ready(self) -> str | None:
        """Beyond the state of the informers."""

    def metrics(self) -> Iterator[Metric]: ...


class Manager(AsyncExitStack):
    """Owns a process's parts. They stop in the reverse of the order in which they started.

    A job that raises ends the process with that error. Signals are left to `run_process`.
    """

    def __init__(self, http_listen: Address | None = None) -> None:
        super().__init__()
        self._http_listen = http_listen

    async def start(self, *jobs: Coroutine[Any, Any, object]) -> None:
        await self.enter_async_context(running(*jobs))

    async def connect(self, location: ClusterLocation) -> ApiClient:
        return await self.enter_async_context(ApiClient(Credentials(location)))

    async def recorder(self, api: ApiClient, *, component: str, host: str) -> Recorder:
        """It lasts as long as the process, so losing a lease strands no Event."""
        recorder = Recorder(api, component=component, host=host)
        await self.enter_async_context(recorder.sending())
        return recorder

    async def serve_status(
        self,
        why_not_ready: Callable[[], Awaitable[str | None]],
        metrics: Callable[[], Iterable[Metric]],
        informers: Callable[[], Sequence[Informer[Any]]],
        many_metrics: Callable[[], Awaitable[list[Metric]]] | None = None,
    ) -> None:
        """/healthz, /readyz and /metrics, if the process was given an address for them."""
        if self._http_listen:
            registry = new_registry(metrics, lambda: informer_metrics(_present(informers())))
            await self.enter_async_context(
                serving_status(
                    self._http_listen,
                    why_not_ready=why_not_ready,
                    registry=registry,
                    many_metrics=many_metrics,
                )
            )

    async def replica(self, location: ClusterLocation, name: str, lease: LeaseOptions) -> Replica:
        api = await self.connect(location)
        namespace = lease.namespace or await api.namespace()
        leadership = Leadership(api, namespace=namespace, name=name, seconds=lease.lease_seconds)
        return Replica(
            api, namespace, leadership, await self.recorder(api, component=name, host=socket.gethostname())
        )

    async def control(
        self, controller: Controller, replica: Replica, also_shown: Sequence[Informer[Any]] = ()
    ) -> None:
        """A replica that stands by keeps its caches current, and counts as ready. Others run `also_shown`."""
        leadership = replica.leadership
        informers = (*controller.informers, leadership.informer)

        async def why_not_ready() -> str | None:
            return why_out_of_touch(informers) or controller.why_not_ready()

        def metrics() -> Iterator[Metric]:
            yield family("leader", "1 on the replica that holds the lease.", [], [(leadership.leading,)])
            yield from controller.metrics()

        await self.serve_status(why_not_ready, metrics, lambda: (*informers, *also_shown))
        await self.start(*(informer.run() for informer in informers))
        await self.enter_async_context(
            leadership.standing(
                controller.lead, eligible=lambda: all(each.synced for each in _present(informers))
            )
        )


def run_process(options: ProcessOptions, set_up: Callable[[Manager], Awaitable[object]]) -> None:
    """Starts the parts, and stops them on SIGTERM or SIGINT."""

    async def main() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with Manager(options.http_listen) as manager:
            await manager.start(keep_trimmed())
            await set_up(manager)
            await stop.wait()
            log.info("draining")

    configure_logs(options.log_format, options.log_level)
    sys.setswitchinterval(_SWITCH_SECONDS)
    # Containerd 2 allows 1,024 until asked for more. A server has a socket for each agent, and an agent keeps
    # several files open for each pod.
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.run(main())


def _present(informers: Sequence[Informer[Any]]) -> list[Informer[Any]]:
    return [each for each in informers if not each.is_absent]


def why_out_of_touch(informers: Sequence[Informer[Any]]) -> str | None:
    informers = _present(informers)
    for informer in informers:
        if informer.outage and (not informer.synced or informer.is_out_for(UNREADY_AFTER_SECONDS)):
            return f"{informer.name}: {informer.outage.cause}"
    return next((f"{each.name} have not been read yet" for each in informers if not each.synced), None)
