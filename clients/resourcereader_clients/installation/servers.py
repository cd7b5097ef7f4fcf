"""Calls the installed servers as an operator."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import NamedTuple, TypeVar

from resourcereader.advice.survey import Survey
from resourcereader.concurrency.tasks import running
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import ResourceReaderError, UnavailableError
from resourcereader.net.tls import Tls
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.objects import SERVER, OurPod
from resourcereader_clients.installation.port_forward import PortForward
from resourcereader_clients.rpc import calls
from resourcereader_clients.rpc.async_client import AsyncClient
from resourcereader_clients.rpc.channel import Channel, NoAnswerError
from resourcereader_clients.rpc.session import Session
from resourcereader_clients.rpc.transports import AsyncTransport

T = TypeVar("T")


class OperatorClient(AsyncClient):
    """With the one call that is not public."""

    def __init__(self, address: str, *, timeout: float, tls: Tls | None = None, socket: str = "") -> None:
        self.address = address
        channel = Channel(AsyncTransport, address, connect_timeout=timeout, tls=tls, socket=socket)
        self._session = Session(channel, timeout=timeout)

    async def survey(self) -> Survey:
        return await self._session.call(calls.survey())


Question = Callable[[OperatorClient], Awaitable[T]]


class _Link(NamedTuple):
    client: OperatorClient
    forward: PortForward
    stack: AsyncExitStack


class InstalledServers:
    """Keeps a port-forward to each server that was asked, until it fails."""

    def __init__(self, installation: Installation, *, timeout: float) -> None:
        self._installation = installation
        self._timeout = timeout
        self._links: dict[str, _Link] = {}

    @property
    def pods(self) -> list[OurPod]:
        """Those that run. The ready ones come first, and of those the one with the longest history."""
        found = (each for each in self._installation.pods_of(SERVER) if not each.why_not_running)
        return sorted(found, key=lambda each: not each.is_ready)

    async def ask(self, question: Question[T]) -> T:
        """Of the first that can answer."""
        failure: ResourceReaderError = UnavailableError(self._why_none())
        for pod in self.pods[:2]:
            try:
                return await self.ask_of(pod, question)
            except UnavailableError as error:
                failure = error
        raise failure

    async def ask_of(self, pod: OurPod, question: Question[T]) -> T:
        for gone in self._links.keys() - {each.uid for each in self.pods}:
            await self._drop(gone)
        link = self._links.get(pod.uid) or await self._open(pod)
        try:
            async with running(link.forward.raise_failure()):
                try:
                    return await question(link.client)
                except UnavailableError as error:
                    # gRPC's words name the local socket. A failure of the port-forward comes by itself.
                    if "unix:" not in str(error):
                        raise
                    raise NoAnswerError(f"the server {pod.name} does not answer") from None
        except (AccessError, UnavailableError):
            await self._drop(pod.uid)
            raise

    async def close(self) -> None:
        for uid in list(self._links):
            await self._drop(uid)

    async def _drop(self, uid: str) -> None:
        if link := self._links.pop(uid, None):
            await link.stack.aclose()

    async def _open(self, pod: OurPod) -> _Link:
        if not (port := pod.program.flag("--operator-port") or "").isdecimal():
            raise UnavailableError(f"the server {pod.name} has no --operator-port; upgrade the chart")
        forward = PortForward(self._installation.api, self._installation.namespace, pod.name, port)
        stack = AsyncExitStack()
        socket = await stack.enter_async_context(forward.listening())
        client = OperatorClient(f"the server {pod.name}", timeout=self._timeout, socket=socket)
        stack.push_async_callback(client.close)
        link = _Link(client, forward, stack)
        # Another call may have got there in the meantime.
        if self._links.setdefault(pod.uid, link) is not link:
            await stack.aclose()
        return self._links[pod.uid]

    def _why_none(self) -> str:
        installation = self._installation
        if not installation.pods.synced:
            return f"no server can be found: {installation.hidden.get(installation.pods.name)}"
        if SERVER in installation.parts:
            return f"no server's pod is running in the namespace {installation.namespace}"
        return f"no server is installed in the namespace {installation.namespace}"
