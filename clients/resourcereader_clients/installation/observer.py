"""Looks at a cluster through its server if one can be reached, and works the figures out itself if not."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from typing import TypeVar

from resourcereader.advice.survey import Survey
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.file import parse_policy
from resourcereader.policy.model import Policy
from resourcereader_clients.fleet.surveying import take_survey
from resourcereader_clients.fleet.trial import without_upstreams
from resourcereader_clients.installation.completion import completed
from resourcereader_clients.installation.installed import Installation, open_installation
from resourcereader_clients.installation.objects import Notice
from resourcereader_clients.installation.servers import InstalledServers, OperatorClient, Question
from resourcereader_clients.readers.assembly import Chain, ChainSettings, open_chain

T = TypeVar("T")

_LEAST_REST_SECONDS, _LONGEST_REST_SECONDS, _REST_FACTOR = 1, 10, 25


@dataclass(frozen=True, kw_only=True)
class Viewpoint:
    """Where to look from."""

    cluster: ClusterLocation = field(default_factory=ClusterLocation)
    namespace: str | None = None
    policy: str | None = None
    """A file in place of the installed one. No server is asked then."""
    snapshot: str | None = None
    server: Address | None = None
    tls: Tls | None = None
    timeout: float = 5

    @property
    def has_cluster(self) -> bool:
        return self.cluster.is_named or not (self.snapshot or self.server)


@dataclass(frozen=True, kw_only=True)
class Picture:
    survey: Survey
    time: float
    server: str = ""
    """The one that gave the figures. Empty if they were worked out here."""
    why_no_server: str = ""
    notes: tuple[str, ...] = ()
    """What the figures lack."""
    notices: tuple[Notice, ...] = ()
    """Latest first."""


class Observer:
    """Made by `observing`."""

    def __init__(self, viewpoint: Viewpoint, installation: Installation | None) -> None:
        self.viewpoint = viewpoint
        self.installation = installation
        self.servers = InstalledServers(installation, timeout=viewpoint.timeout) if installation else None
        self.direct: OperatorClient | None = None
        self.chain: Chain | None = None
        self.why_no_server = ""
        self.policy_refusal = ""
        """Why the installed policy could not be read."""
        self._applied: str | None = None
        self._has_upstreams = False
        self._took = 0.0

    async def ask(self, remote: Question[T], local: Callable[[Chain], Awaitable[T]]) -> T:
        """Does not try a server that was away at the last look."""
        if self.chain is None or not self.why_no_server:
            return await self.ask_server(remote)
        return await local(self.chain)

    async def ask_server(self, question: Question[T]) -> T:
        if self.direct:
            return await question(self.direct)
        if self.servers is None or self.viewpoint.policy:
            raise UnavailableError("a file stands in for the installation")
        return await self.servers.ask(question)

    async def rest(self) -> None:
        """Between two looks, so that watching a large cluster does not keep its server busy."""
        await asyncio.sleep(min(_LONGEST_REST_SECONDS, max(_LEAST_REST_SECONDS, self._took * _REST_FACTOR)))

    async def look(self) -> Picture:
        began = time.monotonic()
        picture = await self._look()
        self._took = time.monotonic() - began
        return picture

    async def _look(self) -> Picture:
        if self.chain:
            await self.follow_policy(self.chain)
        try:
            server, survey = await self.ask_server(_named_survey)
            self.why_no_server = ""
        except (AccessError, UnavailableError) as error:
            self.why_no_server = str(error)
            if self.chain is None or self.direct:
                raise
            return await self.look_alone(self.chain)
        return self._picture(survey, server)

    async def look_alone(self, chain: Chain) -> Picture:
        if chain.monitor.unknown_because and chain.feed:
            raise UnavailableError(chain.monitor.unknown_because)
        return self._picture(await take_survey(chain), "")

    async def follow_policy(self, chain: Chain) -> None:
        text = self.installation.policy_text if self.installation and not self.viewpoint.policy else None
        if text != self._applied:
            self._applied, self.policy_refusal = text, ""
            try:
                policy = Policy() if text is None else parse_policy(text)
            except InputError as error:
                self.policy_refusal = str(error)
                return
            self._has_upstreams = any(pool.upstream for pool in policy.pools)
            await chain.reload(without_upstreams(policy))

    def _picture(self, survey: Survey, server: str) -> Picture:
        installation = self.installation
        notices = installation.notices.objects.values() if installation else ()
        return Picture(
            survey=completed(survey, installation) if installation else survey,
            time=time.time(),
            server=server,
            why_no_server=self.why_no_server,
            notes=tuple(filter(None, self._notes(survey, has_server=bool(server)))),
            notices=tuple(sorted(notices, key=lambda each: each.time, reverse=True)),
        )

    def _notes(self, survey: Survey, *, has_server: bool) -> list[str]:
        notes = [f"Left out: {each}" for each in survey.unknown]
        notes.append(
            survey.out_of_touch and f"The figures may be old. Out of touch with {survey.out_of_touch}"
        )
        if installation := self.installation:
            notes.append(f"You may not read: {', '.join(installation.hidden)}." * bool(installation.hidden))
        if has_server or self.viewpoint.policy or not installation:
            return notes
        has_policy = installation.policy_text is not None and not self.policy_refusal
        return [
            f"Worked out here, with the loans in node status, because {self.why_no_server}.",
            "No installed policy could be read, so the offers are those of a share of 100."
            * (not has_policy),
            "Upstream pools are shown empty." * self._has_upstreams,
            *notes,
        ]


async def _named_survey(client: OperatorClient) -> tuple[str, Survey]:
    return client.address, await client.survey()


@asynccontextmanager
async def observing(viewpoint: Viewpoint, *, list_only: bool) -> AsyncIterator[Observer]:
    """It has no chain of its own until `own_accounts` gives it one."""
    async with AsyncExitStack() as stack:
        installation = None
        if viewpoint.has_cluster:
            installation = await stack.enter_async_context(
                open_installation(
                    viewpoint.cluster, viewpoint.namespace, timeout=viewpoint.timeout, list_only=list_only
                )
            )
        observer = Observer(viewpoint, installation)
        if observer.servers:
            stack.push_async_callback(observer.servers.close)
        if viewpoint.server:
            observer.direct = await stack.enter_async_context(
                OperatorClient(str(viewpoint.server), timeout=viewpoint.timeout, tls=viewpoint.tls)
            )
        yield observer


@asynccontextmanager
async def own_accounts(observer: Observer, *, list_only: bool) -> AsyncIterator[Chain]:
    """Reads all nodes and pods, which a look through a server does without."""
    view = observer.viewpoint
    settings = ChainSettings(
        cluster=view.cluster, snapshot=view.snapshot, policy=view.policy, list_only=list_only
    )
    async with open_chain(settings) as chain:
        await observer.follow_policy(chain)
        observer.chain = chain
        yield chain


@asynccontextmanager
async def first_look(viewpoint: Viewpoint, *, list_only: bool) -> AsyncIterator[tuple[Observer, Picture]]:
    async with observing(viewpoint, list_only=list_only) as observer, AsyncExitStack() as stack:
        try:
            picture = await observer.look()
        except (AccessError, UnavailableError):
            if observer.direct:
                raise
            chain = await stack.enter_async_context(own_accounts(observer, list_only=list_only))
            await chain.until_read(viewpoint.timeout)
            picture = await observer.look_alone(chain)
        yield observer, picture
