"""The asyncio client."""

from collections.abc import AsyncGenerator
from typing import Self

from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit
from resourcereader.advice.history import History
from resourcereader.advice.manifest import Manifest
from resourcereader.advice.together import WholeFit
from resourcereader.model.offers import Offer
from resourcereader.net.tls import Tls
from resourcereader_clients.rpc import calls
from resourcereader_clients.rpc.channel import DEFAULT_CONNECT_TIMEOUT, DEFAULT_TIMEOUT, Channel
from resourcereader_clients.rpc.session import Session
from resourcereader_clients.rpc.transports import AsyncTransport


class AsyncClient:
    """`Client` for asyncio, with the same methods and promises. Create and use it on one event loop."""

    def __init__(
        self,
        address: str,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        connect_timeout: float = DEFAULT_CONNECT_TIMEOUT,
        tls: Tls | None = None,
    ) -> None:
        self._session = Session(
            Channel(AsyncTransport, address, connect_timeout=connect_timeout, tls=tls), timeout=timeout
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._session.close()

    async def read(self, cluster_id: str = "") -> Offer:
        return await self._session.call(calls.read(cluster_id))

    async def remove_cluster(self, cluster_id: str) -> None:
        await self._session.call(calls.remove_cluster(cluster_id))

    async def explain(self, cluster_id: str = "", *, nodes: bool = False) -> Explanation:
        return await self._session.explain(cluster_id, nodes=nodes)

    async def history(
        self, cluster_id: str = "", *, since: float = 0, until: float = 0, most: int = 0
    ) -> History:
        return await self._session.call(calls.history(cluster_id, since=since, until=until, most=most))

    async def fit(
        self,
        manifest: Manifest,
        cluster_id: str = "",
        *,
        as_written: bool = False,
        template: str | None = None,
    ) -> Fit:
        return await self._session.call(
            calls.fit(manifest, cluster_id, as_written=as_written, template=template)
        )

    async def fit_whole(
        self, manifest: Manifest, cluster_id: str = "", *, as_written: bool = False
    ) -> WholeFit:
        return await self._session.call(calls.fit_whole(manifest, cluster_id, as_written=as_written))

    def subscribe(self) -> AsyncGenerator[str, None]:
        return self._session.subscribe()

    def watch(self, cluster_id: str = "") -> AsyncGenerator[Offer, None]:
        return self._session.watch(cluster_id)
